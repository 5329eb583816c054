// The region counter, and the C functions.

#include "perfcore/region.hpp"

#include <thread>

#include <sys/resource.h>
#include <sys/wait.h>

#include "client/library/user_page.hpp"
#include "perfcore/perfcore.h"
#include "tests/support/error_of.hpp"
#include "tests/support/manual.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/real_tasks.hpp"

namespace perfcore::testing {
namespace {

using client::RegionCounter;

struct RegionRig {
    RegionCounter counter_of(const Words& events) { return {client, events}; }

    TestDaemon daemon{{"", ""}};
    client::Client client{daemon.socket()};
};

/// A few faults are the test's own code and page tables.
bool is_about(std::uint64_t counted, std::size_t touched) {
    return counted >= touched && counted < touched + 20;
}

struct FakeCpu {
    static std::uint64_t clock() { return ticks; }
    static std::uint64_t counter(unsigned number) { return on_read(number); }

    static inline std::uint64_t ticks = 0;
    static inline std::function<std::uint64_t(unsigned)> on_read;
};

TEST_CASE_METHOD(RegionRig,
                 "A region counts only its own thread, only within its scopes, and needs no daemon") {
    NEEDS_KERNEL(daemon)
    const Words events = GENERATE(Words{"page-faults:u", "task-clock:u", "minor-faults:u"},
                                  Words{"task-clock:u", "page-faults:u", "minor-faults:u"});
    RegionCounter counter = counter_of(events);
    CHECK(daemon.stop(SIGTERM) == 0);
    CHECK_FALSE(counter.has_rdpmc());
    touch_pages();
    CHECK_FALSE(counter.read().at(2).scaled);

    for (int twice = 0; twice < 2; ++twice) {
        const auto outer = counter.measure();
        {
            const auto inner = counter.measure();
        }
        touch_pages();
    }
    touch_pages();
    const auto counts = counter.read();
    const std::size_t clock = events[0] == "task-clock:u" ? 0 : 1;
    CHECK(is_about(counts[1 - clock].value, 2 * pages));
    CHECK(counts[2].scaled == counts[1 - clock].value);
    CHECK(counts[clock].value > 0);
    CHECK(counts[2].time_running == counts[2].time_enabled);

    counter.reset();
    CHECK(counter.read()[2].time_enabled == 0ns);
    counter.start();
    std::jthread(touch_pages).join();
    CHECK(counter.read()[2].value < pages / 2);
}

TEST_CASE_METHOD(RegionRig, "An empty region counts no fault, and a context switch only if it is preempted") {
    NEEDS_KERNEL(daemon)
    NEEDS_ROOT()
    RegionCounter counter = counter_of({"context-switches", "page-faults:u"});
    const auto switches = [](long rusage::* kind) {
        rusage usage{};
        ::getrusage(RUSAGE_THREAD, &usage);
        return static_cast<std::uint64_t>(usage.*kind);
    };
    const std::uint64_t preempted = switches(&rusage::ru_nivcsw);
    for (int nth = 0; nth < 1000; ++nth) const auto region = counter.measure();
    CHECK(counter.read()[0].value <= switches(&rusage::ru_nivcsw) - preempted);
    if (!is_sanitized) CHECK(counter.read()[1].value == 0);

    counter.reset();
    counter.start();
    std::this_thread::sleep_for(10ms);
    CHECK(counter.read()[0].value >= 1);
}

TEST_CASE_METHOD(RegionRig, "Another thread cannot start a region, and a child of fork cannot stop it") {
    NEEDS_KERNEL(daemon)
    RegionCounter counter = counter_of({"page-faults:u"});
    int code = 0;
    std::jthread([&] {
        try {
            counter.start();
        } catch (const client::Error& error) {
            code = error.code();
        }
    }).join();
    CHECK(code == EINVAL);

    counter.start();
    const int child = ::fork();
    if (child == 0) {
        counter.stop();
        try {
            counter.start();
        } catch (const client::Error&) {
            ::_exit(0);
        }
        ::_exit(1);
    }
    int status = -1;
    ::waitpid(child, &status, 0);
    CHECK(status == 0);
    counter.reset();
    touch_pages();
    CHECK(counter.read()[0].value >= pages);
}

TEST_CASE_METHOD(RegionRig, "A region says what is wrong") {
    NEEDS_KERNEL(daemon)
    CHECK_THAT(error_of([&] { counter_of({}); }), has_text("needs an event"));
    CHECK_THAT(error_of([&] { counter_of({"page-faults:u", "page-fault"}); }), has_text("Did you mean"));
    CHECK_THAT(error_of([&] { std::ignore = client.open_direct({.event = "faults:u"}, {}, STDIN_FILENO); }),
               has_text("not an event's"));
    std::array<client::RegionCount, 2> two;
    CHECK_THAT(error_of([&] { counter_of({"page-faults:u"}).read(two); }), has_text("room was given for 2"));
}

TEST_CASE_METHOD(RegionRig, "A region can be read after its thread has ended") {
    NEEDS_KERNEL(daemon)
    std::optional<RegionCounter> counter;
    int thread = 0;
    std::jthread([&] {
        thread = ::gettid();
        counter = counter_of({"page-faults:u", "minor-faults:u"});
        const auto region = counter->measure();
        touch_pages();
    }).join();
    wait_until([&] { return !std::filesystem::exists(fmt::format("/proc/self/task/{}", thread)); },
               "its exit");
    CHECK(is_about(counter->read()[1].value, pages));
}

TEST_CASE("A counter is read from its page as the kernel's header says") {
    perf_event_mmap_page page{.index = 3, .offset = 1'000'000, .time_enabled = 900, .time_running = 400};
    page.cap_user_rdpmc = page.cap_user_time = 1;
    page.pmc_width = 48;
    page.time_mult = 3 << 29;  // A tick is 1.5 ns.
    page.time_shift = 30;
    page.time_offset = -(3ULL << 59U);
    FakeCpu::ticks = (1ULL << 60U) + 100;
    FakeCpu::on_read = [](unsigned number) { return number == 2 ? (1ULL << 48U) - 1000 : 0; };
    const auto read = [&] { return client::read_user_page<FakeCpu>(page); };
    CHECK(read().value().value == 999'000);
    CHECK(read().value().enabled_ns == 1050);
    CHECK(read().value().running_ns == 550);

    SECTION("A clock of fewer bits is extended") {
        page.cap_user_time_short = 1;
        page.time_cycles = (1ULL << 60U) - 5;
        page.time_mask = 0xffff;
        FakeCpu::ticks = 100;
        CHECK(read().value().enabled_ns == 1050);
    }
    SECTION("It is read again if the kernel has moved it meanwhile") {
        FakeCpu::on_read = [&](unsigned number) {
            if (number == 0) return 7ULL;
            page.lock += 2;
            page.index = 1;
            page.offset = 5;
            return 123'456ULL;
        };
        CHECK(read().value().value == 12);
    }
    SECTION("It takes a system call while it is off its counter, is a topdown metric, or has no clock") {
        for (const std::uint32_t index : {0U, (1U << 29U) + 1}) {
            page.index = index;
            CHECK_FALSE(read());
        }
        page.index = 3;
        page.cap_user_time = 0;
        CHECK_FALSE(read());
    }
}

TEST_CASE_METHOD(RegionRig, "The C functions count a region, and give a direct descriptor") {
    NEEDS_KERNEL(daemon)
    perfcore_client* const c_client = perfcore_connect(daemon.socket().c_str());
    const char* const events[] = {"task-clock:u", "page-faults:u", nullptr};
    perfcore_region* const region = perfcore_region_open(c_client, events);
    const FileDescriptor direct(
        perfcore_open_direct(c_client, "page-faults:u", 0, -1, -1, 0, PERF_FORMAT_TOTAL_TIME_RUNNING));
    CHECK((perfcore_open_direct(c_client, "page-faults:u", 0, -1, -1, 0, 1U << 9U) == -1 && errno == EINVAL));
    perfcore_disconnect(c_client);

    perfcore_count counts[2];
    REQUIRE(perfcore_region_read(region, counts, 2) == 0);
    CHECK(counts[1].flags == (PERFCORE_NOT_COUNTED | PERFCORE_NO_MARGIN));
    perfcore_region_start(region);
    touch_pages();
    perfcore_region_stop(region);
    touch_pages();
    REQUIRE(perfcore_region_read(region, counts, 2) == 0);
    CHECK(is_about(counts[1].scaled, pages));
    CHECK(counts[1].flags == 0);
    CHECK((perfcore_region_read(region, counts, 1) == -1 && errno == EINVAL));
    CHECK(perfcore_region_reset(region) == 0);
    CHECK((perfcore_region_read(region, counts, 2) == 0 && counts[1].value == 0));
    perfcore_region_close(region);

    std::uint64_t words[3] = {};
    CHECK(::read(direct.get(), words, sizeof words) == 16);
    CHECK(words[0] >= 2 * pages);
}

TEST_CASE("The C functions count through the daemon, with every doubt as a flag") {
    const TestDaemon daemon({.machine = "thunderx2"});
    CHECK((perfcore_connect("/nonexistent") == nullptr && errno == ENOENT));
    CHECK_THAT(perfcore_error(), has_text("Start perfcored"));
    perfcore_client* const c_client = perfcore_connect(daemon.socket().c_str());
    const auto call = [&](const char* method, const char* parameters) {
        const std::unique_ptr<char, decltype(&std::free)> result(perfcore_call(c_client, method, parameters),
                                                                 std::free);
        return result ? std::string(result.get()) : perfcore_error();
    };
    CHECK_THAT(call("hello", nullptr), has_text(R"("emulated":true)"));
    CHECK_THAT(call("hello", "["), has_text("not a JSON object"));
    call("emulator.set_rate", R"({"event": "uncore_l3c_0/read_hit/", "per_second": 16000})");

    perfcore_event* const event =
        perfcore_open(c_client, "uncore_l3c_0/read_hit/", -1, -1, nullptr, PERFCORE_DISABLED);
    const auto read = [&] {
        perfcore_count count{};
        REQUIRE(perfcore_read(event, &count) == 0);
        return count;
    };
    CHECK((read().flags & PERFCORE_NOT_COUNTED) != 0);
    CHECK(perfcore_enable(event) == 0);
    call("emulator.advance", R"({"ns": 1250000000})");
    CHECK((read().scaled == 20'000 && read().time_running_ns == 1'250'000'000 && read().flags == 0));
    CHECK((perfcore_disable(event) == 0 && perfcore_reset(event) == 0 && read().value == 0));

    perfcore_enable(event);
    call("emulator.advance", R"({"ns": 1250000000})");
    call("emulator.fault", R"({"kind": "suspend"})");
    call("emulator.advance", R"({"ns": 750000000})");
    CHECK(read().flags == (PERFCORE_GAP | PERFCORE_NO_MARGIN));
    call("emulator.fault", R"({"kind": "remove", "pmu": "uncore_l3c_0"})");
    CHECK((read().flags & PERFCORE_IN_ERROR) != 0);
    CHECK_THAT(perfcore_error(), has_text("has been removed"));

    perfcore_client* const other = perfcore_connect(daemon.socket().c_str());
    CHECK((perfcore_open(other, "cpu-clock", -1, -1, event, 0) == nullptr && errno == EBADF));
    CHECK((perfcore_open(other, nullptr, -1, -1, nullptr, 0) == nullptr && errno == EINVAL));
    CHECK((perfcore_open(other, "cpu-clock", -1, -1, nullptr, 1U << 20U) == nullptr && errno == EINVAL));
    perfcore_disconnect(other);
    perfcore_disconnect(c_client);
    CHECK((perfcore_enable(event) == -1 && errno == EBADF));
    perfcore_close(event);
}

TEST_CASE_METHOD(RegionRig, "The region example in docs/library.md runs") {
    NEEDS_KERNEL(daemon)
    const auto example = run({"env", "PERFCORE_SOCKET=" + daemon.socket(), built("test-region-example")});
    CHECK(example.status == 0);
    CHECK_THAT(example.out, Catch::Matchers::Matches("[1-9][0-9]* faults in [1-9][0-9]* ns\n"));
}

TEST_CASE_METHOD(RegionRig, "The Python package passes its own tests") {
    NEEDS_KERNEL(daemon)
    const std::string source = PERFCORE_SOURCE_DIR;
    const auto tested = run({"env", our_programs_first, "PYTHONPATH=" + source + "/client/python",
                             "PERFCORE_SOCKET=" + daemon.socket(), "/usr/bin/python3", "-B", "-m", "pytest",
                             "-p", "perfcore.pytest_plugin", "-p", "no:cacheprovider", "-W", "error",
                             source + "/tests/client/python"});
    INFO(tested.output());
    CHECK(tested.status == 0);
    CHECK_THAT(tested.out, has_text(" passed") && !has_text("skipped"));
}

}  // namespace
}  // namespace perfcore::testing
