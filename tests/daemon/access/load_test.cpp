// The daemon under abuse. PERFCORE_TEST_SMALL=1 runs these at a fiftieth of their size.

#include <array>
#include <cstdlib>
#include <deque>
#include <set>

#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/support/needs.hpp"
#include "tests/support/other_users.hpp"

namespace perfcore::testing {
namespace {

#ifdef PERFCORE_SANITIZED
constexpr bool memory_is_real = false;
#else
constexpr bool memory_is_real = true;
#endif

std::size_t sized(std::size_t full) {
    if (memory_is_real && std::getenv("PERFCORE_TEST_SMALL") == nullptr) return full;
    WARN("Run at " << full / 50 << " and not " << full << ", which says little about memory.");
    return full / 50;
}

Words capped_at_256_mib() { return memory_is_real ? Words{"prlimit", "--as=268435456"} : Words{}; }

/// A line of /proc/PID/status, such as VmRSS.
std::size_t kibibytes(const TestDaemon& daemon, const std::string& key) {
    const std::string status = contents(fmt::format("/proc/{}/status", daemon.pid()));
    return std::stoul(status.substr(status.find(key + ':') + key.size() + 1));
}

std::string repeated(const std::string& text, std::size_t times) {
    std::string all;
    for (std::size_t i = 0; i < times; ++i) all += text;
    return all;
}

/// A client that never waits for the daemon.
struct Pest {
    enum class Habit { floods, never_reads, dribbles, hoards_a_line };

    void act() {
        const std::size_t size = habit == Habit::dribbles ? 1 : script->size() - sent;
        const ssize_t taken = ::send(wire.fd(), script->data() + sent, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (taken > 0) sent = (sent + static_cast<std::size_t>(taken)) % script->size();
        if (habit == Habit::never_reads) return;
        static std::array<char, 1 << 18> discarded;
        ::recv(wire.fd(), discarded.data(), discarded.size(), MSG_DONTWAIT);
    }

    Wire wire;
    Habit habit;
    const std::string* script;
    std::size_t sent = 0;
};

/// Dies with events open and half a request sent.
void kill_a_client(const TestDaemon& daemon) {
    const Puppet doomed({[&] {
        static Wire wire = daemon.connect();
        wire.open("emu_cpu/event=0x99/", {{"cpu", 1}});
        wire.send(R"({"jsonrpc":"2.0","id":1,"meth)");
    }});
}

}  // namespace

TEST_CASE("Among 1,000 unruly clients a well-behaved one counts exactly, in bounded memory") {
    const std::size_t clients = sized(1000);
    rlimit descriptors{};
    ::getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    NEEDS(::setrlimit(RLIMIT_NOFILE, &descriptors) == 0 && descriptors.rlim_cur > 1100, "1,100 descriptors.")

    const TestDaemon daemon({.machine = "generic", .launcher = capped_at_256_mib()});
    Wire good = daemon.connect();
    good.set_rate("emu_cpu/event=0x42/", 3e9);  // which wraps its counter every 1.4 s
    const Handle handle = good.open("emu_cpu/event=0x42/");

    const std::string churn =
        request_line("open", {{"event", "emu_cpu/event=0x42/"}}) +
        repeated(request_line("reset", {{"handle", 1}}) + request_line("disable", {{"handle", 1}}) +
                     request_line("enable", {{"handle", 1}}) + "junk\n",
                 50);
    const std::string large_replies =
        repeated(R"({"jsonrpc":"2.0","method":"hello","id":")" + std::string(8000, 'x') + "\"}\n", 30);
    const std::string endless_line(200'000, ' ');
    const std::array scripts{&churn, &large_replies, &churn, &endless_line};
    std::deque<Pest> pests;
    for (std::size_t i = 0; i < clients; ++i)
        pests.push_back({daemon.connect(), static_cast<Pest::Habit>(i % 4), scripts.at(i % 4)});

    for (std::int64_t round = 1; round <= 40; ++round) {
        for (Pest& pest : pests) pest.act();
        kill_a_client(daemon);
        good.advance(1s);
        const Json count = good.read(handle);
        REQUIRE(count["value"] == round * 3'000'000'000);
        REQUIRE(count["time_running"] == count["time_enabled"]);
    }
    if (memory_is_real) CHECK(kibibytes(daemon, "VmHWM") < 160 << 10);

    pests.clear();
    wait_until([&] { return good.call("status")["pmus"][0]["open_events"] == 1; }, "their events to close");
    CHECK(good.read(handle)["value"] == good.truth("emu_cpu/event=0x42/"));
}

#ifndef PERFCORE_SANITIZED  // The sanitizers' checks take descriptors of their own.
TEST_CASE("Running out of descriptors stops neither counting nor later accepts") {
    const TestDaemon daemon({.machine = "generic", .launcher = {"prlimit", "--nofile=40"}});
    Wire good = daemon.connect();
    good.set_rate("cycles", 3e9);
    const Handle handle = good.open("cycles");
    std::deque<Wire> crowd;
    for (int client = 0; client < 60; ++client) crowd.push_back(daemon.connect());
    wait_until([&] { return daemon.log().find("Cannot accept") != std::string::npos; },
               "descriptors to run out");

    good.advance(10s);
    CHECK(good.read(handle)["value"] == 30'000'000'000);
    crowd.erase(crowd.begin(), crowd.end() - 1);
    CHECK(crowd.back().outcome("hello") == "ok");
    CHECK(daemon.connect().outcome("hello") == "ok");
}
#endif

TEST_CASE("A 100 MiB line and 100,000 brackets are refused under a cap of 256 MiB") {
    Connected rig({.machine = "generic", .launcher = capped_at_256_mib()});
    rig.call("hello");
    const std::size_t before = kibibytes(rig, "VmHWM");

    const std::string mebibyte(1 << 20, 'x');
    rig.send(mebibyte + 'x');
    CHECK_THAT(verdict_of(rig.receive()), has_text("1 MiB"));  // with no wait for the rest
    for (std::size_t rest = sized(100) - 1; rest > 0; --rest) rig.send(mebibyte);
    rig.send('\n' + std::string(100'000, '[') + std::string(100'000, ']') + '\n');
    CHECK_THAT(verdict_of(rig.receive()), has_text("32 levels"));
    CHECK(rig.outcome("hello") == "ok");
    if (memory_is_real) CHECK(kibibytes(rig, "VmHWM") - before < 8 << 10);
}

TEST_CASE("A million opens and closes leave memory flat") {
    constexpr std::size_t pairs_at_once = 1000;
    const std::size_t pairs = sized(1'000'000);
    Connected rig({"generic"});
    std::size_t warm = 0;
    for (std::size_t done = 0; done < pairs;) {
        std::string lines;
        for (const std::size_t end = done + pairs_at_once; done < end; ++done) {
            lines +=
                fmt::format(R"({{"jsonrpc":"2.0","method":"open","params":{{"event":"emu_cpu/event={}/"}}}})"
                            "\n"
                            R"({{"jsonrpc":"2.0","method":"close","params":{{"handle":{}}}}})"
                            "\n",
                            done % 60'000 + 1, done + 1);
        }
        rig.send(lines);
        // By now the emulator's log of the last 100,000 writes is full.
        if (done == pairs / 5) warm = rig.outcome("hello") == "ok" ? kibibytes(rig, "VmRSS") : 0;
    }
    CHECK(rig.open("cycles") == static_cast<Handle>(pairs + 1));
    CHECK(rig.call("status")["pmus"][0]["open_events"] == 1);
    if (pairs == 1'000'000) CHECK(kibibytes(rig, "VmRSS") < warm + 1024);
}

TEST_CASE("Ticks go on within a long read, and each group is still read at one instant") {
    Connected rig({"generic", "[[policy]]\npmu = 'emu_cpu'\nmux_interval = '1ms'\n", false});
    for (int event = 1; event <= 7; ++event) rig.open(fmt::format("emu_cpu/event={}/", event));
    const Handle leader = rig.open("cpu-clock");
    for (int member = 0; member < 2; ++member) rig.open("cpu-clock", {{"leader", leader}});

    // Were timers run only between requests, these three would see two rotations at most.
    const std::string stats = request_line("stats");
    rig.send(stats + request_line("read", {{"handles", Handles(20'000, leader)}, {"group", true}}) + stats);
    const auto rotations = [&] { return rig.receive()["result"]["pmus"]["emu_cpu"]["rotations"].get<int>(); };
    const int before = rotations();
    const Json counts = rig.receive()["result"]["counts"];
    CHECK(rotations() - before > 4);

    const auto lead_at = [&](std::size_t i) {
        return counts[i]["time_enabled"].get<std::int64_t>() -
               counts[i + 2]["time_enabled"].get<std::int64_t>();
    };
    std::size_t torn = 0;
    for (std::size_t i = 0; i < counts.size(); i += 3) torn += lead_at(i) != lead_at(0) ? 1U : 0U;
    CHECK(torn == 0);
}

TEST_CASE("A long request is answered among samples, and readings that are always due") {
    Connected rig({"generic", "[limits]\nmax_queued_bytes = 4096\n", false});
    const Handle handle = rig.open("cpu-clock");
    rig.open("instructions", {{"sample_period", 60'000'000}});
    rig.call("subscribe", {{"handles", Handles(500, handle)}, {"interval", 1'000'000}});
    rig.send(std::string(100'000, ' '));
    CHECK(rig.read(handle)["state"] == "active");
}

TEST_CASE("On the real clock every subscription gets its readings, however many fall due together") {
    const TestDaemon daemon({"generic", "[limits]\nmax_queued_bytes = 131072\n", false});
    Wire wire = daemon.connect();
    const Handle handle = wire.open("cpu-clock");
    constexpr std::size_t subscriptions = 300;
    wire.send(
        repeated(request_line("subscribe", {{"handles", {handle}}, {"interval", 1'000'000}}), subscriptions));
    CHECK(daemon.connect().outcome("hello") == "ok");

    std::set<int> heard;
    wait_until(
        [&] {
            for (int line = 0; line < 500; ++line) {
                if (Json message = wire.receive(); message.contains("params"))
                    heard.insert(message["params"]["subscription"].get<int>());
            }
            return heard.size() == subscriptions;
        },
        "a reading from each");
    CHECK(wire.outcome("close", {{"handle", handle}}) == "ok");
    CHECK(wire.outcome("unsubscribe", {{"subscription", 1}}) == "EBADF");
}

}  // namespace perfcore::testing
