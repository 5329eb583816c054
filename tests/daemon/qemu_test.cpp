// --qemu with a shell in QEMU's place. tests/qemu/ has real guests.

#include <csignal>

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

struct StandInForQemu : Scratch {
    Words serving(const std::string& machine, const Words& command) const {
        return Words{built("perfcored"), "--emulate", machine, "--socket", root() / "sock", "--qemu"} +
               command;
    }
};

TEST_CASE_METHOD(StandInForQemu, "--qemu adds the device and its tables, and ends as the command does") {
    const std::string script = R"(echo "$1 $2 $3"; head -c4 "${5#file=}" "${7#file=}"; exit 7)";
    const Finished finished = run(serving("grace", {"sh", "-c", script, "sh", "--check"}));
    CHECK(finished.status == 7);
    CHECK_THAT(finished.out,
               has_text("--check -device x-pci-proxy-dev,") && has_text("SSDT") && has_text("APMT"));
    CHECK_THAT(finished.err, has_text("The guest has 'pcie_0' at 0xfef01000."));
}

TEST_CASE_METHOD(StandInForQemu, "A signal to the daemon ends QEMU too") {
    // The search through a long PATH keeps the child from its exec until the signal has come.
    std::string path = "PATH=";
    for (int folders = GENERATE(0, 30'000); folders > 0; --folders) path += "/n:";
    Process daemon(Words{"env", path + "/usr/bin:/bin"} +
                   serving("thunderx2", {"sh", "-c", "exec sleep 600"}));
    daemon.await("Serving");
    const Finished finished = daemon.stop(SIGTERM);
    INFO(finished.err);
    CHECK(finished.status == 128 + SIGTERM);
}

TEST_CASE_METHOD(StandInForQemu, "--qemu says what it lacks") {
    const auto [machine, command, status, text] = GENERATE(table<std::string, Words, int, std::string>({
        {"thunderx2", {}, 2, "requires a command"},
        {"thunderx2", {"no-such-qemu"}, 127, "Cannot run 'no-such-qemu'"},
        {"power9", {"true"}, 1, "no memory-mapped device"},
    }));
    const Finished finished = run(serving(machine, command));
    CHECK(finished.status == status);
    CHECK_THAT(finished.err, has_text(text));
    CHECK(run_perfcored({"--qemu", "true"}).status == 2);
}

}  // namespace
}  // namespace perfcore::testing
