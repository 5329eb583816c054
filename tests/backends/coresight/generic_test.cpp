// Other identities and shapes, each from a machine file of its own.

#include "tests/support/coresight_rig.hpp"

namespace perfcore::testing {
namespace {

const std::string generic = "arm_cspmu_0";

}  // namespace

TEST_CASE("The identity and the node give the name") {
    const auto [model, device, name, identifier] =
        GENERATE(table<std::string, std::string, std::string, std::string>({
            {"identity = 0x43b", "", "arm_cspmu_0", "43b"},
            {"identity = 0x43b", "node = 'smmu'\nindex = 2", "arm_cspmu_smmu_2", "43b"},
            {"identity = 0x43b", "node = 'acpi'\nhid = 'ARMHC500'\nindex = 7", "arm_cspmu_acpi_ARMHC500_7",
             "43b"},
            {"identity = 0x43b", "identity = 0x1040036b", "nvidia_nvlink_c2c1_pmu_0", "1040036b"},
            {"identity = 0x2cf2036b", "", "nvidia_uncore_pmu_0", "2cf2036b"},
            {"identity = 0x1030136b", "index = 1", "nvidia_uncore_pmu_1", "1030136b"},
            {"identity = 0x2cf0036b, pmiidr_reads_zero = true", "", "nvidia_scf_pmu_0", "2cf0036b"},
            {"identity = 0xabcde975, pmiidr_reads_zero = true", "", "arm_cspmu_0", "abcde975"},
        }));
    CHECK(CoresightRig(coresight_machine(model, device)).listing(name)["identifier"] == identifier);
}

TEST_CASE("A generic PMU writes both filters as they are") {
    CoresightRig rig(coresight_machine("identity = 0x43b"));
    rig.open("arm_system_pmu_0/event=0x11,filter2=0x80000001/");
    CHECK(rig.peek(generic, 0xA00) == 0);
    CHECK(rig.peek(generic, 0x800) == 0x80000001);
}

TEST_CASE("An unknown NVIDIA product has the generic terms and NVIDIA's filter rule") {
    CoresightRig rig(coresight_machine("identity = 0x7770036b"));
    rig.open("nvidia_uncore_pmu_0/event=0x11,filter=0xF0/");
    CHECK(rig.peek("nvidia_uncore_pmu_0", 0x400) == 0x11);
    CHECK(rig.peek("nvidia_uncore_pmu_0", 0xA00) == 0xF0);
    CHECK(rig.peek("nvidia_uncore_pmu_0", 0x800) == 0xFFFFFFFF);
}

TEST_CASE("Unknown NVIDIA products are numbered from 0, in the order of their devices") {
    TestDaemon daemon(
        {"grace", "[emulator.models]\nscf_0.identity = 0x7770036b\nc2c0_0.identity = 0x7780036b"});
    const Json pmus = daemon.connect().call("list")["pmus"];
    CHECK(pmus[0]["name"] == "nvidia_uncore_pmu_0");
    CHECK(pmus[2]["name"] == "nvidia_uncore_pmu_1");
}

TEST_CASE("General counters step over the cycle counter") {
    CoresightRig rig(coresight_machine("pmcfgr = 0x7f27"));
    CHECK(rig.listing(generic)["counters"] == 40);
    for (int event = 1; event <= 32; ++event) rig.open(fmt::format("{}/event={},filter=9/", generic, event));
    CHECK(rig.peek(generic, 0x100) == 0xFFFFFFFF);
    CHECK(rig.peek(generic, 0x104) == 0x7FFFFFFF);
    CHECK(rig.peek(generic, 0x480) == 32);
    CHECK(rig.peek(generic, 0xA80) == 9);
    CHECK(rig.peek(generic, 0xC00) == 0x7FFFFFFF);
    CHECK(rig.peek(generic, 0xC04) == 1);
}

TEST_CASE("Without a cycle counter, cycles is neither listed nor taken for event 0") {
    CoresightRig rig(coresight_machine("pmcfgr = 0x1f03"));
    CHECK(rig.listing(generic)["events"].empty());
    CHECK_THAT(rig.refusal(generic + "/cycles/"), has_text("EINVAL") && has_text("no cycle counter"));
}

TEST_CASE("Of 256 counters 128 are used, and all are stopped") {
    CoresightRig rig(coresight_machine("pmcfgr = 0x5fff", "", true));
    CHECK(rig.listing(generic)["counters"] == 128);
    rig.open(generic + "/event=1/");
    CHECK(rig.peek(generic, 0xC00) == 1);
    CHECK(rig.peek(generic, 0xC1C) == 0);
}

TEST_CASE("Every shape counts exactly, from junk and through wraps") {
    const auto [model, device] = GENERATE(table<std::string, std::string>({
        {"pmcfgr = 0x5f04", ""},
        {"pmcfgr = 0x5f04, two_pages = true", "page1 = 0x1000"},
        {"pmcfgr = 0x6704", ""},
        {"pmcfgr = 0x6704, atomic = true, two_pages = true", "atomic = true\npage1 = 0x1000"},
        {"pmcfgr = 0x7f27", ""},
        {"pmcfgr = 0x7f04, atomic = true", "atomic = true"},
    }));
    const bool interrupt = GENERATE(false, true);
    CAPTURE(model, interrupt);
    CoresightRig rig(coresight_machine(fmt::format("{}, interrupt = {}", model, interrupt), device, true));
    const std::string fast = generic + "/event=5/";
    rig.set_rate(fast, 1e12);
    const Handles handles{rig.open(fast), rig.open(generic + "/cycles/")};
    rig.advance(1200ms);

    const Json counts = rig.read(handles);
    CHECK(counts[0]["value"] == 1'200'000'000'000);
    CHECK(counts[0]["time_running"] == counts[0]["time_enabled"]);
    CHECK(counts[1]["value"] == rig.truth(generic + "/cycles/"));
    CHECK(rig.peek(generic, 0xC40) == (interrupt ? 0x80000001 : 0));
    for (const Handle handle : handles) rig.close(handle);
    CHECK(rig.inspect(generic)["counting"] == false);
    CHECK(rig.inspect(generic)["faults"] == 0);
}

TEST_CASE("An interrupt comes at the wrap, and the counter goes on from half range") {
    CoresightRig rig(coresight_machine("interrupt = true"));
    rig.set_rate(generic + "/event=5/", 1e9);
    const Handle handle = rig.open(generic + "/event=5/");
    rig.advance(Duration{0x80000000});
    CHECK(rig.peek(generic, 0x000) == 0xFFFFFFFF);
    rig.advance(1ns);
    CHECK(rig.peek(generic, 0x000) == 0x7FFFFFFF);
    CHECK(rig.peek(generic, 0xC80) == 0);
    CHECK(rig.peek(generic, 0xE04) == 1);
    CHECK(rig.read(handle)["value"] == 0x80000001);
}

TEST_CASE("Interrupts and rotation share a write limit") {
    CoresightRig rig(coresight_machine(
        "interrupt = true", "[[policy]]\npmu = '*'\nwrite_limit = { writes = 40, per = '100ms' }", true));
    Handles handles;
    for (int number = 1; number <= 6; ++number) {
        const std::string event = fmt::format("{}/event={}/", generic, number);
        rig.set_rate(event, 5e10);
        handles.push_back(rig.open(event));
    }
    rig.advance(5s);
    for (const Json& count : rig.read(handles)) CHECK(count["scaled"] == 250'000'000'000);

    const auto times = rig.inspect(generic)["write_times"].get<std::vector<std::int64_t>>();
    REQUIRE(times.size() > 40);
    Duration shortest = Duration::max();
    for (std::size_t i = 40; i < times.size(); ++i)
        shortest = std::min(shortest, Duration{times[i] - times[i - 40]});
    CHECK(shortest > 100ms);
}

TEST_CASE("A device that cannot be driven is refused at the start") {
    const auto [model, device, complaint] = GENERATE(table<std::string, std::string, std::string>({
        {"pmcfgr = 0x10005f04", "", "in groups"},
        {"pmcfgr = 0x4f04", "", "set peak_rate"},
        {"two_pages = true", "", "0xc80"},
        {"two_pages = true", "page1 = 0x1004", "4 KiB"},
        {"atomic = true", "cpus = '9'", "online"},
        {"atomic = true", "node = 'acpi'\nhid = 'a/b'", "letters and digits"},
    }));
    const Scratch files;
    const Finished run = run_perfcored(
        {"--check", "--emulate", files.write("machine.toml", coresight_machine(model, device))});
    CHECK(run.status != 0);
    CHECK_THAT(run.output(), has_text(complaint));
}

}  // namespace perfcore::testing
