#include "daemon/system/supervisor.hpp"

#include <csignal>

#include <sys/socket.h>
#include <sys/un.h>

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

/// Plays systemd's end of the notification socket.
class FakeSystemd {
public:
    FakeSystemd() {
        sockaddr_un address{.sun_family = AF_UNIX};
        notify_path.copy(address.sun_path, sizeof address.sun_path - 1);
        REQUIRE(::bind(inbox_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
    }

    Words daemon_with(const Words& environment, const std::string& config = "") const {
        return Words{"env", "NOTIFY_SOCKET=" + notify_path} + environment +
               Words{built("perfcored"),
                     "--emulate",
                     "thunderx2",
                     "--socket",
                     socket,
                     "--config",
                     folder.write("perfcored.toml", config)};
    }

    /// Empty if none is waiting.
    std::string take() const {
        std::array<char, 4096> text{};
        ::recv(inbox_.get(), text.data(), text.size() - 1, MSG_DONTWAIT);
        return text.data();
    }
    std::string next() const {
        std::string message;
        wait_until([&] { return !(message = take()).empty(); }, "a notification");
        return message;
    }
    void skip_to(const std::string& start) const {
        wait_until([&] { return take().starts_with(start); }, start);
    }

    Scratch folder;
    std::string socket = folder.root() / "sock";
    std::string notify_path = folder.root() / "notify";

private:
    FileDescriptor inbox_{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
};

Words activated_on(const Words& listeners) {
    return Words{"systemd-socket-activate"} + listeners + Words{built("perfcored"), "--emulate", "generic"};
}

}  // namespace

TEST_CASE_METHOD(FakeSystemd, "systemd hears of the start, of each reload and its outcome, and of the stop") {
    Process daemon(daemon_with({}));
    const std::string ready = next();
    CHECK_THAT(ready, has_text("READY=1\nSTATUS=Serving"));
    CHECK(Wire(socket).call("hello")["protocol"] == 1);

    folder.write("perfcored.toml", R"("x\nMAINPID=1" = 1)");
    ::kill(daemon.pid(), SIGHUP);
    CHECK_THAT(next(), has_text("RELOADING=1\nMONOTONIC_USEC="));
    CHECK_THAT(next(), has_text(ready) && has_text("reload was refused") && !has_text("\nMAINPID"));

    folder.write("perfcored.toml", "");
    ::kill(daemon.pid(), SIGHUP);
    CHECK_THAT(next(), has_text("RELOADING=1"));
    CHECK(next() == ready);

    ::kill(daemon.pid(), SIGTERM);
    CHECK_THAT(next(), has_text("STOPPING=1"));
    CHECK(daemon.finish().status == 0);
}

TEST_CASE_METHOD(FakeSystemd, "A daemon that waits for the write limit at exit is not left to be killed") {
    Process daemon(
        daemon_with({"WATCHDOG_USEC=60000"},
                    "[[policy]]\npmu = \"uncore_l3c_0\"\nwrite_limit = { writes = 16, per = \"1h\" }"));
    skip_to("READY=1");
    CHECK(next() == "WATCHDOG=1");
    Wire wire(socket);
    for (int event = 1; event <= 3; ++event) wire.open(fmt::format("uncore_l3c_0/event={}/", event));
    for (int round = 0; round < 20; ++round) wire.close(wire.open("uncore_l3c_0/read_hit/"));

    ::kill(daemon.pid(), SIGTERM);
    skip_to("STOPPING=1");
    CHECK(next() == "EXTEND_TIMEOUT_USEC=30000000");
    daemon.await("Waiting for the write limit");
    for (int meals = 0; meals < 20; ++meals) skip_to("WATCHDOG=1");
    CHECK_FALSE(daemon.has_ended());
}

TEST_CASE_METHOD(FakeSystemd, "The supervisor arms a timer only for what systemd asks") {
    const bool watched = GENERATE(false, true);
    ::setenv("NOTIFY_SOCKET", notify_path.c_str(), 1);
    if (watched) ::setenv("WATCHDOG_USEC", "90000000", 1);
    ManualClock clock;
    daemon::Supervisor supervisor(clock);
    supervisor.ready("Idle.");
    CHECK(clock.next_deadline() == (watched ? std::optional(Time{30s}) : std::nullopt));

    supervisor.stopping();
    skip_to("EXTEND_TIMEOUT_USEC");
    clock.advance(10s);
    CHECK(take() == "EXTEND_TIMEOUT_USEC=30000000");
    daemon::disown_supervisor();
}

TEST_CASE_METHOD(FakeSystemd, "A private daemon does not speak for the service that runs perfcore") {
    Process daemon(daemon_with({"WATCHDOG_USEC=1000"}) + Words{"--private"});
    daemon.await("ready");
    CHECK(daemon.stop(SIGTERM).status == 0);
    CHECK(take().empty());
}

TEST_CASE("An activated socket serves the client that woke the daemon, and stays systemd's") {
    const Scratch folder;
    const std::string socket = folder.root() / "sock";
    Process daemon(activated_on({"--listen", socket}));
    daemon.await("Listening on");

    if (GENERATE(false, true)) CHECK(Wire(socket).call("hello")["protocol"] == 1);
    const Finished second = run_perfcored({"--emulate", "generic", "--socket", socket});
    CHECK(second.status == 1);
    CHECK_THAT(second.err, has_text("Something listens on") && has_text("perfcored.socket"));

    CHECK(Wire(socket).call("hello")["protocol"] == 1);
    CHECK_THAT(daemon.err(), has_text(fmt::format("machine on '{}'", socket)));
    CHECK(daemon.stop(SIGTERM).status == 0);
    CHECK(std::filesystem::is_socket(socket));
}

TEST_CASE("More than one activated socket is refused") {
    const Scratch folder;
    Process daemon(activated_on({"--listen", folder.root() / "a", "--listen", folder.root() / "b"}));
    daemon.await("as 4");
    const Wire waking(folder.root() / "a");
    const Finished finished = daemon.finish();
    CHECK(finished.status == 1);
    CHECK_THAT(finished.err, has_text("exactly one listening Unix stream socket"));
}

}  // namespace perfcore::testing
