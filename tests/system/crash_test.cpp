#include <csignal>

#include "perfcore/client.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/error_of.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

TEST_CASE("An event of a killed daemon is never read from the next one, where its number is in use again") {
    TestDaemon daemon({"generic"});
    client::Client before(daemon.socket());
    const client::Event lost = before.open({.event = "emu_cpu/event=1/"});
    const auto subscription = before.subscribe({lost}, std::chrono::seconds{1});
    daemon.stop(SIGKILL);
    CHECK_THAT(error_of([&] { client::Client{daemon.socket()}; }), has_text("ECONNREFUSED"));

    daemon.start();
    client::Client after(daemon.socket());
    const client::Event fresh = after.open({.event = "emu_cpu/event=1/"});
    REQUIRE(fresh.handle() == lost.handle());
    CHECK_THAT(error_of([&] { before.next_notification(patience); }), has_text("ECONNRESET"));
    CHECK_THAT(error_of([&] { lost.read(); }), has_text("open the events again"));
    CHECK(fresh.read().state == proto::State::active);
}

TEST_CASE("perfcore stat prints no count if the daemon was replaced while its command ran") {
    TestDaemon daemon({.machine = "thunderx2", .manual_clock = false});
    const std::string go = daemon.folder().root() / "go";
    Process stat(daemon.perfcore({"stat", "-e", "uncore_l3c_0/read_hit/", "--", "sh", "-c",
                                  "echo running; until [ -e \"$0\" ]; do sleep 0.05; done", go}));
    stat.await("running");
    daemon.stop(SIGKILL);
    daemon.start();
    daemon.folder().write("go", "");

    const Finished finished = stat.finish();
    CHECK(finished.status == 255);
    CHECK_THAT(finished.err, has_text("closed the connection") && !has_text("read_hit"));
}

TEST_CASE("perfcore reports a killed daemon's socket, and starts no daemon in its place") {
    TestDaemon daemon({"generic"});
    daemon.stop(SIGKILL);
    const Finished list = run(daemon.perfcore({"list"}));
    CHECK(list.status == 255);
    CHECK_THAT(list.err,
               has_text("Connection refused") && has_text("Start perfcored") && !has_text("private"));
}

TEST_CASE("Of daemons that race for a killed one's socket, exactly one serves") {
    TestDaemon killed({"generic"});
    killed.stop(SIGKILL);
    const Words command{built("perfcored"), "--emulate", "generic", "--socket", killed.socket()};
    std::array rivals{Process(command), Process(command), Process(command), Process(command)};
    int serving = 0;
    for (Process& rival : rivals) {
        wait_until([&] { return rival.has_ended() || has_text("Serving").match(rival.err()); }, "a verdict");
        if (rival.has_ended()) {
            CHECK_THAT(rival.err(), has_text("Another perfcored is serving"));
        } else {
            ++serving;
        }
    }
    CHECK(serving == 1);
    CHECK(killed.connect().call("hello")["protocol"] == 1);
}

}  // namespace perfcore::testing
