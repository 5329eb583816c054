// Ctrl-C, when the daemon does not answer.

#include <thread>

#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {

TEST_CASE("A second Ctrl-C ends a client that is waiting for a stopped daemon") {
    const auto arguments =
        GENERATE(Words{"stat", "-a", "-e", "cycles"}, Words{"stat", "-a", "-e", "cycles", "sleep", "600"},
                 Words{"export", "-e", "cycles", "--listen", "127.0.0.1:0", "-I", "100"},
                 Words{"exec", "perf", "stat", "-a", "-I", "10", "-e", "emu_cpu/event=1/"});
    CAPTURE(arguments);
    Connected rig({"generic", "", false});
    Process client(rig.perfcore(arguments));
    wait_until([&] { return rig.stats("emu_cpu")["adds"] >= 2; }, "the events to start");
    ::kill(rig.pid(), SIGSTOP);
    std::this_thread::sleep_for(500ms);  // for the client to ask it something
    for (int i = 0; i < 2; ++i) {
        ::kill(-client.pid(), SIGINT);
        std::this_thread::sleep_for(100ms);  // or the two would be one
    }
    const Finished finished = client.finish();
    ::kill(rig.pid(), SIGCONT);
    CHECK(finished.status == -SIGINT);
    CHECK_THAT(finished.err, !has_text("Check its log"));
    CHECK(std::filesystem::is_empty(client.temporary()));
}

TEST_CASE("A command that exits at its second Ctrl-C keeps its exit status") {
    const TestDaemon daemon({"generic", "", false});
    const std::string script =
        "trap 'trap \"exit 7\" INT; echo once' INT; echo ready; while :; do sleep 0.01; done";
    Process client(daemon.perfcore({GENERATE("exec", "stat"), "sh", "-c", script}));
    client.await("ready");
    ::kill(client.pid(), SIGINT);
    client.await("once");
    std::this_thread::sleep_for(50ms);
    CHECK(client.stop(SIGINT).status == 7);
}

TEST_CASE("A command that outlives several Ctrl-C is counted to its end") {
    const TestDaemon daemon({"generic", "", false});
    Process stat(
        daemon.perfcore({"stat", "-x;", "-e", "cycles", "sh", "-c", "trap '' INT; echo ready; sleep 1.5"}));
    stat.await("ready");
    for (int i = 0; i < 3; ++i) {
        ::kill(-stat.pid(), SIGINT);
        std::this_thread::sleep_for(50ms);
    }
    const Finished finished = stat.finish();
    CHECK(finished.status == 0);
    CHECK(std::stod(rows_in(finished.err).at(0).at(3)) >= 3e9);
}

}  // namespace perfcore::testing
