// Which events a CPMU accepts, and where and how it programs them.

#include "tests/support/cxl_rig.hpp"

namespace perfcore::testing {
namespace {

constexpr const char* vendor_event = "vid=0xabcd,gid=1,mask=0x80,threshold=4,invert=1,edge=1";

}  // namespace

TEST_CASE("The cxl machine is the reference CPMU, and probing it writes nothing") {
    CpmuRig rig;
    CHECK(rig.peek(0x000) == 0x0007300100303003);
    CHECK(rig.peek(0x100) == 0x1E98000000000001);
    CHECK(rig.peek(0x108) == 0x1E9800200000071F);
    CHECK(rig.peek(0x110) == 0x1E9880000000007F);
    CHECK(rig.peek(0x118) == 0xABCD0001000000FF);
    CHECK(rig.inspect()["write_times"].empty());

    const Json pmu = rig.call("list")["pmus"][0];
    CHECK(pmu["name"] == "cxl_pmu_mem0.0");
    CHECK(pmu["counters"] == 4);
    CHECK(pmu["events"].size() == 1 + 8 + 7);
    CHECK_THAT(rig.refusal("s2m_drs_memdata"), has_text("s2m_drs_memdata"));
}

TEST_CASE("A CPMU event is programmed exactly, over junk too, and polling leaves out two bits") {
    const bool polled = GENERATE(false, true);
    CpmuRig rig({.device = fmt::format("polled = {}", polled), .junk = GENERATE(false, true)});
    struct Row {
        const char* terms;
        std::uint32_t counter;
        std::uint64_t configuration;
        std::uint64_t filter = 0xFFFFFFFF;
    };
    // Each row inherits the registers of the one before.
    for (const Row& row :
         {Row{"clock_ticks", 0, 0x0000000001000701},
          Row{"vid=0x1e98,gid=0x8000,mask=0xc", 1, 0x100000000C000702},
          Row{"m2s_req_memrddata,hdm_filter_en=1,hdm=2", 1, 0x0800000004000702, 2},
          Row{vendor_event, 1, 0x1800000080041F02}, Row{"m2s_req_memrd", 1, 0x0800000002000702},
          Row{"m2s_req_memrd,hdm_filter_en=1", 1, 0x0800000002000702, 0},
          Row{"m2s_req_memrd,hdm=3", 1, 0x0800000002000702},
          Row{"clock_ticks,threshold=255,edge=1", 0, 0x0000000001FF0F01}}) {
        CAPTURE(polled, row.terms);
        const Handle handle = rig.open(row.terms);
        const std::uint64_t running = row.configuration - (polled ? 0x600 : 0);
        CHECK(rig.peek(0x200 + (8 * row.counter)) == running);
        CHECK(rig.peek(0x400 + (32 * row.counter)) == row.filter);
        CHECK(rig.peek(0x010) == 0);
        CHECK(rig.peek(0x018) == 0);
        rig.close(handle);
        CHECK(rig.peek(0x200 + (8 * row.counter)) == (running & ~std::uint64_t{0x300}));
        CHECK(rig.inspect()["counting"] == false);
    }
    CHECK(rig.inspect()["faults"] == 0);
}

TEST_CASE("A CPMU refuses what it cannot count, and says why") {
    CpmuRig rig;
    rig.call("emulator.run_task", {{"pid", 7}, {"cpu", 0}});
    CHECK_THAT(rig.refusal("ddr_act", {{"sample_period", 1000}}), has_text("EOPNOTSUPP"));
    CHECK_THAT(rig.refusal("ddr_act", {{"pid", 7}}), has_text("EOPNOTSUPP"));
    for (const char* flag : {"user", "kernel", "hv", "idle"})
        CHECK_THAT(rig.refusal("ddr_act", {{"exclude", Json::array({flag})}}), has_text("EINVAL"));
    for (const char* terms : {"vid=0x1e98,gid=0x20,mask=0x22", "vid=0x1e98,gid=0x21,mask=2",
                              "vid=0x1e99,gid=0x20,mask=2", "vid=0x1e98,gid=0,mask=3"})
        CHECK_THAT(rig.refusal(terms), has_text("EINVAL: No counter of"));
    CHECK_THAT(rig.refusal("vid=0x1e98,gid=0x20,mask=0"), has_text("EINVAL: A mask of 0"));
    CHECK_THAT(rig.refusal("ddr_act,threshold=256"), has_text("EINVAL: A threshold of 256"));

    const Json on_clock{{"leader", rig.open("clock_ticks")}};
    CHECK_THAT(rig.refusal("clock_ticks", on_clock), has_text("EINVAL"));
    const Json on_ddr{{"leader", rig.open("ddr_act")}};
    rig.open("ddr_pre", on_ddr);
    rig.open("ddr_casrd", on_ddr);
    CHECK_THAT(rig.refusal("ddr_caswr", on_ddr), has_text("EINVAL"));
    CHECK(rig.refusal("clock_ticks", on_ddr) == "ok");
}

TEST_CASE("A CPMU without an HDM filter neither lists nor accepts its terms") {
    CpmuRig rig({.model = "filters = 0"});
    CHECK_THAT(rig.call("list")["pmus"][0]["formats"].dump(), !has_text("hdm"));
    CHECK_THAT(rig.refusal("ddr_act,hdm_filter_en=1"), has_text("EINVAL"));
    CHECK_THAT(rig.refusal("ddr_act,config1=0x40000"), has_text("EINVAL: cxl_pmu_mem0.0 has no HDM"));
    rig.open("ddr_act");
    CHECK(rig.inspect()["faults"] == 0);
}

TEST_CASE("Two unshared clock_ticks take turns on the fixed counter") {
    CpmuRig rig({.policy = "share = false"});
    const Handles handles{rig.open("clock_ticks"), rig.open("clock_ticks")};
    rig.advance(80ms);
    for (const Json& count : rig.read(handles)) {
        CHECK(count["time_running"] == 40'000'000);
        CHECK(count["scaled"] == rig.truth("clock_ticks"));
    }
    CHECK(rig.peek(0x200) == 0x1000701);
    for (const std::uint32_t offset : {0x208U, 0x210U, 0x218U}) CHECK(rig.peek(offset) == 2);
}

TEST_CASE("A free fixed counter is preferred, and otherwise the last capability that will do") {
    CpmuRig rig({.model = R"(
        capabilities = [{ vid = 0x1e98, gid = 0x20, events = 0x6 }, { vid = 0x1e98, gid = 0x20, events = 0x2 },
                        { vid = 0x1e98, gid = 0x20, events = 0x1f }]
        counters = [{ type = "free_running", capability = 0, events = 2 }, { type = "reserved" },
                    { type = "configurable" }, { type = "configurable" },
                    { type = "fixed", capability = 2, events = 2 }])",
                 .policy = "share = false"});
    // Only the fixed counter's capability has this event, and that counter's mask differs.
    CHECK_THAT(rig.refusal("m2s_req_meminv"), has_text("m2s_req_meminv"));
    CHECK_THAT(rig.refusal("vid=0x1e98,gid=0x20,mask=3"), has_text("EINVAL: No counter of"));

    const Handle first = rig.open("m2s_req_memrd");
    CHECK(rig.peek(0x220) == 0x1000000002000701);
    CHECK(rig.peek(0x210) == 2);
    const Handle second = rig.open("m2s_req_memrd");
    CHECK(rig.peek(0x210) == 0x0800000002000702);
    rig.open("m2s_req_memrddata");
    CHECK(rig.peek(0x218) == 0x0000000004000702);
    rig.advance(1s);
    CHECK(rig.value(first) == rig.truth("m2s_req_memrd"));
    CHECK(rig.value(second) == rig.truth("m2s_req_memrd"));
}

TEST_CASE("A CPMU that cannot be counted with is refused at the start") {
    const auto [model, device, complaint] = GENERATE(table<std::string, std::string, std::string>(
        {{"bits = 0", "", "0-bit counters"},
         {"bits = 65", "", "65-bit counters"},
         {"removed_after = '0s'", "", "reads all ones"},
         {"counters = [{ type = 'reserved' }]", "", "no fixed-function or configurable counter"},
         {"bits = 8", "polled = true", "; remove polled = true, or lower peak_per_second"},
         {"bits = 24\ninterrupt = false", "", "; lower peak_per_second"},
         {"bits = 8\noverflow = 'residual'\nresidual = 255", "", "254"}}));
    const Scratch folder;
    const Finished run = run_perfcored(
        {"--check", "--emulate", folder.write("machine.toml", CpmuVariant{model, device}.toml())});
    CHECK(run.status != 0);
    CHECK_THAT(run.output(), has_text(complaint));
}

}  // namespace perfcore::testing
