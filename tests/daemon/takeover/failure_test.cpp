// Takeovers that do not come off.

#include <csignal>

#include <sys/resource.h>

#include "tests/daemon/takeover/played_daemons.hpp"
#include "tests/support/cpu_rig.hpp"
#include "tests/support/needs.hpp"

namespace perfcore::testing {

TEST_CASE_METHOD(CpuRig, "A successor that cannot start says why, and the old daemon serves on") {
    const auto [config, clock, complaint] = GENERATE(table<std::string, std::string, std::string>({
        {"nonsense", "manual", "perfcored.toml:1"},
        {"[[device]]\ndriver = 'cxl'\nbus = { type = 'emulator', model = 'none' }", "manual",
         "has no 'none'"},
        {"[daemon]\nuser = 'no-such-user'", "manual", "There is no user"},
        {"", "real", "differs in --clock"},
    }));
    const Handle event = open("instructions");
    advance(1ms);
    const Finished failed =
        run_perfcored({"--takeover", "--socket", socket(), "--emulate", "generic", "--clock", clock,
                       "--config", folder().write("next/perfcored.toml", config)});
    CHECK(failed.status == 1);
    CHECK_THAT(failed.err, has_text(complaint));
    advance(1ms);
    CHECK(totals(event) == Totals::unbroken(2 * ms));
    take_over();
    CHECK(totals(event) == Totals::unbroken(2 * ms));
}

TEST_CASE_METHOD(CpuRig, "The old daemon serves on if its successor vanishes at any stage") {
    const int words = GENERATE(0, 1, 2, 3);
    const Handle event = open("instructions");
    call("subscribe", {{"handles", {event}}, {"interval", 2 * ms}});
    advance(1ms);
    {
        const PlayedSuccessor successor(*this);
        if (words == 1) say_word(successor.dialogue.get(), "send");
        if (words > 1) successor.ask_for_state();
        if (words > 2) {
            ::shutdown(successor.dialogue.get(), SHUT_RD);  // It is as good as dead when the answer comes.
            say_word(successor.dialogue.get(), "ready");
        }
    }
    wait_until([&] { return log().find("serves on") != std::string::npos; }, "the takeover to fail");
    advance(1ms);
    CHECK(totals(event) == Totals::unbroken(2 * ms));
    CHECK(take("reading").size() == 1);
    take_over();
    CHECK(totals(event) == Totals::unbroken(2 * ms));
}

TEST_CASE("A successor that has no room for the descriptors leaves the old daemon serving") {
    const CpuRig rig;
    std::deque<Wire> clients;
    for (int i = 0; i < 100; ++i) clients.emplace_back(rig.socket()).call("hello");
    const Finished failed = run(Words{"prlimit", "--nofile=64"} + rig.successor());
    CHECK(failed.status == 1);
    CHECK_THAT(failed.err, has_text("ulimit -n"));
    CHECK(clients.back().outcome("hello") == "ok");
}

TEST_CASE("With no daemon to take over, the successor starts afresh") {
    TestDaemon daemon({.machine = "generic"});
    daemon.stop(GENERATE(SIGTERM, SIGKILL));
    Process successor(daemon.successor());
    successor.await("Serving");
    CHECK_THAT(successor.err(), has_text("nothing to take over"));
    CHECK(daemon.connect().outcome("hello") == "ok");
}

TEST_CASE("The successor keeps a third daemon off the socket, and removes it at its exit") {
    TestDaemon daemon({.machine = "generic"});
    daemon.take_over();
    CHECK_THAT(run_perfcored({"--emulate", "generic", "--socket", daemon.socket()}).err,
               has_text("Another perfcored"));
    CHECK(daemon.stop(SIGTERM) == 0);
    CHECK_FALSE(std::filesystem::exists(daemon.socket()));
}

TEST_CASE("A bundle carries more descriptors than one socket's queue could") {
    const auto [ours, theirs] = daemon::make_packet_pair();
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
    NEEDS(limit.rlim_max > 10'000, "a limit of 10,000 descriptors.")
    std::vector<int> descriptors(9000, ours.get());
    descriptors.back() = theirs.get();
    const auto [text, received] = daemon::unpack_bundle(daemon::pack_bundle("text", descriptors));
    CHECK(text == "text");
    REQUIRE(received.all.size() == descriptors.size());
    say_word(received.all.front().get(), "hello");
    CHECK(hear_word(received.all.back().get()) == "hello");
}

}  // namespace perfcore::testing
