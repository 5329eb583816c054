// The descriptions that stand in for one of Linux's drivers, against what that driver writes. Every offset
// and value is a literal from reading it. tests/qemu/described_test.py runs the drivers themselves.

#include "tests/support/catch.hpp"
#include "tests/support/register_trace.hpp"

namespace perfcore::testing {

TEST_CASE("An SMMU's counter group is left as Linux leaves it") {
    Connected rig({"described"});
    const Handle plain = rig.open("smmuv3_pmcg_0/transaction/");
    CHECK(last_writes(rig, "smmuv3_pmcg_0") ==
          Written{{0x400, 0x2000'0001}, {0xa00, 0xffff'ffff}, {0xc00, 1}, {0xe04, 1}, {0xe50, 0}});
    rig.close(plain);
    CHECK(last_writes(rig, "smmuv3_pmcg_0").at(0xc20) == 1);

    rig.open("smmuv3_pmcg_0/transaction,filter_enable=1,filter_span=1,filter_stream_id=0x42/");
    rig.open("smmuv3_pmcg_0/tlb_miss,filter_enable=1,filter_stream_id=7/");
    const Written filtered = last_writes(rig, "smmuv3_pmcg_0");
    CHECK(filtered.at(0x400) == 0x2000'0001);
    CHECK(filtered.at(0xa00) == 0x42);
    CHECK(filtered.at(0x404) == 2);
    CHECK(filtered.at(0xa04) == 7);
    CHECK_THAT(try_open(rig, "smmuv3_pmcg_0/event=8/"), has_text("EINVAL") && has_text("event=0x8"));
}

TEST_CASE(
    "An SMMU's CFGR says how many counters it has, how wide and where, and whether they share a filter") {
    Connected rig({"described", "emulator.models.smmu.reset.0xe00 = 0x90_2f07"});
    Handles handles;
    for (int number = 0x80; number < 0x88; ++number) {
        const std::string event =
            fmt::format("smmuv3_pmcg_0/event={},filter_enable=1,filter_stream_id=9/", number);
        rig.set_rate(event, 4e9);
        handles.push_back(rig.open(event));
    }
    rig.advance(10s);
    for (const Json& count : rig.read(handles)) CHECK(count["value"] == 40'000'000'000);
    const Written written = last_writes(rig, "smmuv3_pmcg_0");
    CHECK(written.at(0xa00) == 9);
    CHECK_FALSE(written.contains(0xa04));
    CHECK(written.at(0x41c) == 0x87);
    const Json last_counter =
        rig.call("registers", {{"pmu", "smmuv3_pmcg_0"}})["windows"].at(1)["registers"].back();
    CHECK(last_counter ==
          Json{{"register", "0x38"}, {"width", 64}, {"read", "0x9502f9000"}, {"written", nullptr}});
}

TEST_CASE("An i.MX8's DDR counters are left as Linux leaves them") {
    Connected rig({"described"});
    const Handle plain = rig.open("imx8_ddr0/read-cycles/");
    CHECK(last_writes(rig, "imx8_ddr0") == Written{{0x00, 6}, {0x04, 0x2a00'0006}});
    rig.close(plain);
    rig.open("imx8_ddr0/axid-read,axi_id=0x12,axi_mask=0x0f/");
    CHECK(last_writes(rig, "imx8_ddr0") == Written{{0x00, 6}, {0x04, 0x4100'0006}, {0x30, 0xfff0'0012}});
}

TEST_CASE("An i.MX8 stays exact through ten overflows of its cycle counter") {
    const auto policy =
        GENERATE("", "[[policy]]\npmu = 'imx8*'\nwrite_limit = { writes = 24, per = '100ms' }");
    Connected rig({"described", policy});
    const Words events{"imx8_ddr0/read-cycles/", "imx8_ddr0/write/", "imx8_ddr0/cycles/"};
    rig.set_rate(events[0], 6e8);
    rig.advance(1s);
    Handles handles;
    std::vector<std::uint64_t> before;
    for (const std::string& event : events) {
        handles.push_back(rig.open(event));
        before.push_back(rig.truth(event));
    }
    rig.advance(60s);
    CHECK(rig.value(handles[2]) > 10 * (std::uint64_t{1} << 32));
    for (std::size_t i = 0; i < events.size(); ++i) {
        const Json count = rig.read(handles[i]);
        CHECK(count["value"] == rig.truth(events[i]) - before[i]);
        CHECK(count["time_running"] == count["time_enabled"]);
        CHECK_FALSE(count.contains("flags"));
    }

    // Held up for longer than the cycle counter lasts, the daemon finds them all frozen.
    rig.call("emulator.fault", {{"kind", "stall"}, {"ns", 7'000'000'000}});
    rig.advance(1ms);
    for (const Json& count : rig.read(handles)) CHECK_THAT(count["flags"].dump(), has_text("gap"));
    const std::uint64_t frozen = rig.value(handles[0]);
    rig.advance(1s);
    CHECK(rig.value(handles[0]) - frozen == 600'000'000);
}

TEST_CASE("A CN10K's DDR counters are left as Linux leaves them") {
    Connected rig({"described"});
    rig.open("mrvl_ddr_pmu_0/event=3/");
    CHECK(last_writes(rig, "mrvl_ddr_pmu_0") ==
          Written{{0x8020, 1}, {0x8028, 1}, {0x8040, 0x8000'0000'0000'0004}});
    rig.open("mrvl_ddr_pmu_0/ddr_enter_selfref/");
    rig.open("mrvl_ddr_pmu_0/ddr_ddr_reads/");
    const Written written = last_writes(rig, "mrvl_ddr_pmu_0");
    CHECK(written.at(0x8048) == 0x8000'0000'3c00'0000);
    CHECK(written.at(0x80c0) == 2);
}

TEST_CASE("A CN10K that refuses a write in the middle of a pause puts the events that ran in error") {
    Connected rig({"described"});
    rig.set_rate("mrvl_ddr_pmu_0/event=1/", 1000);
    const Handle handle = rig.open("mrvl_ddr_pmu_0/event=1/");
    rig.advance(1s);
    CHECK(rig.value(handle) == 1000);
    rig.call("emulator.fault", {{"kind", "lockdown"}, {"pmu", "mrvl_ddr_pmu_0"}});
    rig.open("mrvl_ddr_pmu_0/event=2/");
    rig.advance(1s);
    const Json count = rig.read(handle);
    CHECK(count["state"] == "error");
    CHECK(count["value"] == 1000);
}

TEST_CASE("An L3C's filters are set and cleared as Linux does it") {
    Connected rig({"described"});
    const Handle handle =
        rig.open("hisi_sccl0_l3c0/l3c_ref,tt_req=4,tt_core=3,datasrc_cfg=0xe,datasrc_skt=1/");
    CHECK(last_writes(rig, "hisi_sccl0_l3c0") == Written{{0x408, 0x8011'0000},
                                                         {0x800, 0xff},
                                                         {0x1b04, 3},
                                                         {0x1b20, 0x20d},
                                                         {0x1b48, 0xe},
                                                         {0x1bf0, 0x80'0000},
                                                         {0x1c00, 1},
                                                         {0x1d00, 0xb8}});
    rig.close(handle);
    CHECK(last_writes(rig, "hisi_sccl0_l3c0") == Written{{0x408, 0},
                                                         {0x800, 0xff},
                                                         {0x1b04, 0},
                                                         {0x1b20, 0},
                                                         {0x1b48, 0},
                                                         {0x1bf0, 0},
                                                         {0x1c00, 0},
                                                         {0x1d00, 0xb8}});
}

TEST_CASE("The HHA's model counts after Linux's start sequence, with no device of ours on it") {
    Connected rig(
        {"[emulator]\nsockets = ['0']\nmodels.hha = { type = 'described', description = 'hisi-hha' }\n"});
    const auto access = [&](std::uint32_t offset, int width, const Json& more = Json::object()) {
        Json params{{"model", "hha"}, {"register", offset}, {"width", width}};
        params.update(more);
        return rig.call("emulator.access", params);
    };
    rig.set_rate("hha/rx_ops_num/", 1000);
    access(0x1f00, 64, {{"value", std::uint64_t{1} << 47}});
    for (const auto& [offset, value] : {std::pair{0x1e80U, 0}, {0x804, 0xfffe}, {0x1e04, 1}, {0x1e00, 1}})
        access(offset, 32, {{"value", value}});
    rig.advance(2s);
    CHECK(rig.call("emulator.truth", {{"model", "hha"}, {"event", "event=0"}})["count"] == 2000);
    CHECK(register_at(rig.call("emulator.inspect", {{"model", "hha"}}), 0x1f00) ==
          (std::uint64_t{1} << 47) + 2000);
}

}  // namespace perfcore::testing
