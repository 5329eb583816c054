// Shared pages, through the library and the real daemon.

#include <atomic>
#include <csignal>
#include <thread>

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "perfcore/client.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/error_of.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

struct PageRig : Connected {
    explicit PageRig(const DaemonSetup& setup = {"generic"},
                     std::chrono::milliseconds client_patience = patience)
        : Connected(setup), client(socket(), client_patience) {}

    /// Event number n counts n a microsecond.
    client::Events open(std::size_t count) {
        while (events.size() < count) {
            const std::string name = fmt::format("emu_cpu/event={}/", events.size() + 1);
            set_rate(name, static_cast<double>(events.size() + 1) * 1e6);
            events.push_back(client.open({.event = name}));
        }
        return {events.begin(), events.end()};
    }

    std::vector<client::Event> events;
    client::Client client;
};

std::string fate_of(const client::Page& page) {
    return error_of([&] { page.read(0); });
}

void check_same(const proto::PageCount& published, const proto::Count& read) {
    CHECK(published.handle == read.handle);
    CHECK(published.state == read.state);
    CHECK(published.value == read.value);
    CHECK(published.time_enabled == read.time_enabled);
    CHECK(published.time_running == read.time_running);
    CHECK(published.scaled == read.scaled);
    CHECK(published.margin == read.margin);
    CHECK(published.stale == std::ranges::count(read.flags, "stale"));
    CHECK(published.late_poll == std::ranges::count(read.flags, "late_poll"));
    CHECK(published.gap == std::ranges::count(read.flags, "gap"));
}

}  // namespace

TEST_CASE("A page is written at once, and then at each interval") {
    PageRig rig;
    const client::Events events = rig.open(2);
    rig.advance(3ms);
    const client::Page page = rig.client.publish(events, 10ms);
    REQUIRE(page.size() == 2);
    rig.advance(10ms - 1ns);
    CHECK(page.read(1) ==
          proto::PageCount{3ms, proto::Handle{2}, proto::State::active, 6000, 3ms, 3ms, 6000, 0});
    rig.advance(1ns);
    CHECK(page.read(1) ==
          proto::PageCount{13ms, proto::Handle{2}, proto::State::active, 26000, 13ms, 13ms, 26000, 0});
    CHECK_FALSE(rig.client.next_notification(0ms));
}

TEST_CASE("A page says what read says, of counts that never ran, rotate or are flagged") {
    PageRig rig;
    const client::Events events = rig.open(9);
    const client::Page page = rig.client.publish(events, 1001ms);  // never at a tick
    std::vector<proto::PageCount> published(events.size());
    const auto compare = [&] {
        page.read(published);
        const proto::Counts read = rig.client.read(events);
        for (std::size_t i = 0; i < events.size(); ++i) {
            CHECK(published[i].timestamp == read.timestamp);
            check_same(published[i], read.counts[i]);
        }
    };
    compare();
    CHECK_FALSE(published.back().scaled);

    rig.events[3].disable();
    rig.advance(1001ms);
    compare();
    CHECK(published.back().margin > 0U);

    rig.call("emulator.fault", {{"kind", "stall"}, {"ns", 500'000'000}});
    rig.call("emulator.fault", {{"kind", "suspend"}});
    rig.advance(501ms);
    compare();
    CHECK(std::ranges::any_of(published, &proto::PageCount::late_poll));
    CHECK(std::ranges::any_of(published, &proto::PageCount::gap));
}

TEST_CASE("Publishing keeps to the write limit, and flags the readings that it could not take") {
    PageRig rig({"thunderx2", "[[policy]]\npmu = '*'\nwrite_limit = { writes = 8, per = '1s' }\n"});
    const client::Event event = rig.client.open({.event = "uncore_ccpi2_0/req_pktsent/"});
    const client::Page page = rig.client.publish({event}, 1ms);
    rig.advance(900ms);
    CHECK(page.read(0).stale);
    CHECK(page.read(0).time_enabled == 900ms);
    CHECK(page.read(0).time_running < 900ms);
    CHECK(rig.inspect("uncore_ccpi2_0")["write_times"].size() <= 8);
}

TEST_CASE("A closed event keeps its place in a page, and the page ends with the last") {
    PageRig rig;
    client::Event leader = rig.client.open({.event = "cpu-clock"});
    client::Event member = rig.client.open({.event = "task-clock", .leader = leader.handle()});
    client::Page page = rig.client.publish({member}, 1ms, client::Scope::group);
    rig.advance(1ms);
    leader.close();
    rig.advance(2ms);
    CHECK(page.read(0) == proto::PageCount{1ms, leader.handle(), proto::State::error, 1'000'000, 1ms, 1ms,
                                           1'000'000, 0, false, false, false, /*closed=*/true});
    CHECK(page.read(1).handle == member.handle());
    CHECK(page.read(1).value == 3'000'000);

    std::array<proto::PageCount, 2> both;
    CHECK_THAT(error_of([&] { page.read(2); }), has_text("EINVAL") && has_text("has 2 counts"));
    CHECK_THAT(error_of([&] { page.read(both, 1); }), has_text("EINVAL"));
    CHECK_THAT(error_of([&] { page.read(both, ~std::size_t{0}); }), has_text("EINVAL"));
    CHECK_THAT(error_of([&] { rig.client.publish({}, 1ms); }), has_text("EINVAL"));
    CHECK_THAT(error_of([&] { rig.client.publish({member}, 1us); }),
               has_text("of publish must be at least 1"));

    member.close();
    CHECK_THAT(fate_of(page), has_text("ECONNRESET") && has_text("has ended this page"));
    page.close();
    CHECK_THAT(fate_of(page), has_text("EBADF"));
}

TEST_CASE("A reader notices that the daemon has gone, however it went") {
    PageRig rig;
    const client::Page page = rig.client.publish(rig.open(1), 1h);
    CHECK(fate_of(page) == "accepted");
    rig.stop(GENERATE(SIGKILL, SIGTERM));
    CHECK_THAT(fate_of(page), has_text("ECONNRESET") && has_text("is no longer running"));
    rig.start();
    CHECK_THAT(fate_of(page), has_text("ECONNRESET"));
}

TEST_CASE("A page ends with its connection") {
    PageRig rig;
    const client::Page page = rig.client.publish(rig.open(1), 1h);
    rig.client = client::Client(rig.socket());
    wait_until([&] { return fate_of(page) != "accepted"; }, "the page to end");
    CHECK_THAT(fate_of(page), has_text("has ended this page"));
}

TEST_CASE("A reader notices a daemon that is stopped, and goes on when it does") {
    PageRig rig({.machine = "generic", .manual_clock = false}, 2s);
    const client::Page page = rig.client.publish(rig.open(1), 1ms);
    ::kill(rig.pid(), SIGSTOP);
    wait_until([&] { return fate_of(page) != "accepted"; }, "the reader to give up");
    CHECK_THAT(fate_of(page), has_text("ETIMEDOUT"));

    const Duration woken = std::chrono::steady_clock::now().time_since_epoch();
    ::kill(rig.pid(), SIGCONT);
    wait_until([&] { return fate_of(page) == "accepted" && page.read(0).timestamp > woken; },
               "a new reading");
}

TEST_CASE("In a page that is read in slices, each count has the time of its own slice") {
    PageRig rig({.machine = "generic", .manual_clock = false});
    const client::Event clock = rig.client.open({.event = "cpu-clock"});
    const client::Page page = rig.client.publish(client::Events(3000, clock), 1h);
    const proto::PageCount first = page.read(0);
    const proto::PageCount last = page.read(2999);
    CHECK(page.read(1023).timestamp == first.timestamp);
    CHECK(last.time_enabled > first.time_enabled);
    CHECK(last.timestamp > first.timestamp);
}

TEST_CASE("Reading a page makes no system call") {
    PageRig rig({.machine = "generic", .manual_clock = false});
    const client::Page page = rig.client.publish(rig.open(2), 1ms);
    std::array<proto::PageCount, 2> counts;
    const auto read_until_later = [&](Duration than) {
        do {
            page.read(counts);
        } while (page.read(0).timestamp < than);
    };
    read_until_later({});  // a sanitizer maps memory for each function's first call

    const pid_t child = ::fork();
    if (child == 0) {
        // From here on, any call but read, write and exit is the end of it.
        const bool confined = ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0;
        read_until_later(counts[0].timestamp + 20ms);
        ::syscall(SYS_exit, confined ? 0 : 1);
    }
    int status = -1;
    ::waitpid(child, &status, 0);
    CHECK(status == 0);
}

TEST_CASE("Readers never see a torn reading while the daemon publishes as fast as it can") {
    PageRig rig;
    const client::Events six = rig.open(6);
    client::Events events;
    for (std::size_t i = 0; i < 48; ++i) events.push_back(six[i % six.size()]);
    const client::Page page = rig.client.publish(events, 1ms);

    std::atomic<std::uint64_t> torn = 0;
    std::atomic<std::uint64_t> publications_seen = 0;
    const auto watch = [&](const std::stop_token& stop, std::size_t first, std::size_t size) {
        std::vector<proto::PageCount> counts(size);
        for (Duration last{}; !stop.stop_requested();) {
            if (size == 1) {
                counts.front() = page.read(first);
            } else {
                page.read(counts, first);
            }
            const Duration time = counts.front().timestamp;
            for (std::size_t i = 0; i < size; ++i) {
                const std::uint64_t number = ((first + i) % 6) + 1;
                const std::uint64_t value = number * nanoseconds(time) / 1000;
                const proto::PageCount whole{
                    time, proto::Handle{number}, proto::State::active, value, time, time, value, 0};
                if (time < last || counts[i] != whole) ++torn;
            }
            if (std::exchange(last, time) != time) ++publications_seen;
        }
    };
    rig.advance(1ms);
    {
        // More readers than a small machine has CPUs, so that they are also descheduled in mid-read.
        const std::array readers{std::jthread(watch, 0, 48), std::jthread(watch, 0, 48),
                                 std::jthread(watch, 7, 30), std::jthread(watch, 47, 1)};
        while (publications_seen < 30'000) rig.advance(1s);
    }
    CHECK(torn == 0);
}

}  // namespace perfcore::testing
