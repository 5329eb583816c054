#include <csignal>

#include <sys/wait.h>

#include "tests/support/catch.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

TEST_CASE("A client that is killed frees its counters") {
    TestDaemon daemon({"thunderx2"});
    std::optional<Wire> doomed = daemon.connect();
    for (int event = 1; event <= 4; ++event) doomed->open(fmt::format("uncore_l3c_0/event={}/", event));
    doomed->send(R"({"jsonrpc":"2.0","id":1,"meth)");

    // From here the connection lives only in a child process.
    const int child = ::fork();
    if (child == 0) ::_exit(::pause());
    REQUIRE(child > 0);
    doomed.reset();

    Wire survivor = daemon.connect();
    const Handle waiting = survivor.open("uncore_l3c_0/read_hit/");
    CHECK(survivor.read(waiting)["state"] == "inactive");
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
    wait_until([&] { return survivor.read(waiting)["state"] == "active"; }, "the counters to come free");

    const Json registers = survivor.inspect("uncore_l3c_0")["registers"];
    CHECK(registers["0xa8"] == "0xb8");
    for (const char* control : {"0xb0", "0xb8", "0xc0"}) CHECK(registers[control] == "0x0");
}

TEST_CASE("SIGTERM and SIGINT end the daemon cleanly, with events open and the write limit spent") {
    const int signal = GENERATE(SIGTERM, SIGINT);
    Connected rig({.machine = "thunderx2", .manual_clock = GENERATE(true, false)});
    for (int round = 0; round < 20; ++round) rig.close(rig.open("uncore_l3c_0/read_hit/"));
    rig.open("uncore_l3c_0/inv_hit/");
    rig.open("uncore_ccpi2_0/req_pktsent/");

    CHECK(rig.stop(signal) == 0);
    CHECK(rig.receive().is_null());
    CHECK_FALSE(std::filesystem::exists(rig.socket()));
    CHECK_THAT(rig.log(), has_text("Stopped."));
}

TEST_CASE("A second daemon leaves the first one's socket alone") {
    TestDaemon first({"generic"});
    const Finished second = run_perfcored({"--emulate", "generic", "--socket", first.socket()});
    CHECK(second.status == 1);
    CHECK_THAT(second.output(), has_text("Another perfcored is serving"));
    CHECK(first.connect().call("hello")["protocol"] == 1);
}

TEST_CASE("The socket of a daemon that was killed is taken over") {
    TestDaemon daemon({"generic"});
    const Json instance = daemon.connect().call("hello")["instance"];
    daemon.stop(SIGKILL);
    REQUIRE(std::filesystem::exists(daemon.socket()));
    daemon.start();
    CHECK(daemon.connect().call("hello")["instance"] != instance);
}

TEST_CASE("A file where the socket should go is kept") {
    const Scratch folder;
    const auto file = folder.write("notes", "mine");
    const Finished run = run_perfcored({"--emulate", "generic", "--socket", file});
    CHECK(run.status == 1);
    CHECK_THAT(run.output(), has_text("Cannot listen on"));
    CHECK(std::filesystem::file_size(file) == 4);
    CHECK_THAT(
        run_perfcored({"--emulate", "generic", "--socket", folder.root() / std::string(200, 'x')}).output(),
        has_text("too long"));
}

TEST_CASE("Another user is turned away with the reason") {
    NEEDS_ROOT()
    TestDaemon daemon({"generic"});
    std::filesystem::permissions(daemon.folder().root(),
                                 std::filesystem::perms::group_exec | std::filesystem::perms::others_exec,
                                 std::filesystem::perm_options::add);
    constexpr uid_t nobody = 65534;
    REQUIRE(::seteuid(nobody) == 0);
    std::optional<Wire> stranger;
    CHECK_NOTHROW(stranger = daemon.connect());
    REQUIRE(::seteuid(0) == 0);

    const Json error = stranger.value().receive()["error"];
    CHECK(error["data"]["errno"] == "EACCES");
    CHECK_THAT(error["message"], has_text("you are user 65534"));
    CHECK(stranger->receive().is_null());
}

}  // namespace perfcore::testing
