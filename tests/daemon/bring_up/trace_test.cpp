// The method `registers`, and the command that prints it.

#include "tests/support/needs.hpp"
#include "tests/support/other_users.hpp"
#include "tests/support/register_trace.hpp"

namespace perfcore::testing {

TEST_CASE("The trace has every write that the device saw, at its time, for each kind of register") {
    const auto [machine, pmu, event] = GENERATE(
        table<std::string, std::string, std::string>({{"thunderx2", "uncore_l3c_0", "read_hit"},
                                                      {"skylake", "uncore_arb", "event=0x81,umask=1"},
                                                      {"power9", "cpu", "event=0x1001e"}}));
    CAPTURE(machine);
    Connected rig({machine});
    rig.advance(1s);
    const Handle handle = rig.open(fmt::format("{}/{}/", pmu, event), {{"cpu", 0}});
    rig.advance(1s);
    rig.close(handle);

    const Json answer = rig.call("registers", {{"pmu", pmu}});
    Json times = Json::array();
    for (std::uint64_t number = 0; const Json& access : answer["trace"]) {
        CHECK(access["number"] == number++);
        if (access["write"] == true) times.push_back(access["timestamp"]);
    }
    CHECK(times.size() >= 2);
    CHECK(times == rig.inspect(pmu)["write_times"]);
    CHECK(rig.call("registers", {{"pmu", pmu}}) == answer);  // To look leaves no trace.
}

TEST_CASE("Polls do not push the writes out of the trace, and an access that fails is marked") {
    Connected rig({"described"});
    const Handle handle = rig.open("xhci_0/microframes/");
    rig.advance(1h);
    CHECK(traced_writes(rig, "xhci_0") == WriteList{{0x40, 1}});
    CHECK(rig.call("registers", {{"pmu", "xhci_0"}})["trace"].size() == 1025);

    rig.call("emulator.fault", {{"kind", "sigbus"}, {"pmu", "xhci_0"}});
    CHECK(rig.read(handle)["state"] == "error");
    const Json answer = rig.call("registers", {{"pmu", "xhci_0"}});
    CHECK(answer["trace"].back()["failed"] == true);
    CHECK_THAT(answer["warning"], has_text("SIGBUS"));
}

TEST_CASE("perfcore registers shows a real bus's registers as they are now, to root alone") {
    NEEDS_ROOT()
    const Scratch folder;
    const auto registers = folder.write("registers", std::string(0x100, '\0'));
    Connected rig({.config = fmt::format(
                       "[[device]]\ndriver = 'described'\ndescription = 'imx8-ddr'\nsocket = 0\n"
                       "bus = {{ type = 'file', path = '{}' }}\n"
                       "[[access]]\nusers = [60001]\npmus = ['*']\nsystem_wide = true\nkernel = true\n",
                       registers.native())});
    rig.open("imx8_ddr0/read-cycles/");
    const Finished shown = run(rig.perfcore({"registers", "imx8_ddr0", "-w"}));
    CHECK_THAT(shown.out, has_text("\n0x4         0x2a000006          0x2a000006\n") &&
                              has_text("  write   0x4         0x2a000006\n") && !has_text("  read  "));
    CHECK_THAT(run(rig.perfcore({"registers", "software"})).err, has_text("touches no register"));

    UserClient user(rig, alice);
    CHECK(user->open_outcome("imx8_ddr0/read/") == "ok");
    CHECK(user->outcome("registers", {{"pmu", "imx8_ddr0"}}) == "EACCES");
    CHECK(rig.outcome("registers", {{"pmu", "imx8_ddr0"}, {"register", 0}}) == "EINVAL");
}

}  // namespace perfcore::testing
