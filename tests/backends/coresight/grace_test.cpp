// NVIDIA's PMUs on the shipped machine, through the socket.

#include "base/data/shipped.hpp"
#include "tests/support/coresight_rig.hpp"

namespace perfcore::testing {
namespace {

const std::string scf = "nvidia_scf_pmu_0";
const std::string pcie = "nvidia_pcie_pmu_0";

}  // namespace

TEST_CASE_METHOD(CoresightRig, "An SCF event starts from half range on the lowest counter") {
    CHECK(inspect(scf)["write_times"].empty());
    open(scf + "/cmem_rd_data/");
    CHECK(peek(scf, 0x000) == 0x7FFFFFFF);
    CHECK(peek(scf, 0x400) == 0x1A5);
    CHECK(peek(scf, 0xA00) == 0);
    CHECK(peek(scf, 0xC00) == 1);
    CHECK(peek(scf, 0xC40) == 0);
    CHECK(peek(scf, 0xE00) == 0x5F04);
    CHECK(peek(scf, 0xE04) == 1);
    CHECK(listing(scf)["identifier"] == "2cf0036b");
}

TEST_CASE_METHOD(CoresightRig, "Cycles take the cycle counter") {
    const Handle cycles = open(scf + "/cycles/");
    open(scf + "/socket_1_rd_access/", {{"leader", cycles}});
    CHECK(peek(scf, 0x07C) == 0x7FFFFFFF);
    CHECK(peek(scf, 0x47C) == 0);
    CHECK(peek(scf, 0x400) == 0x12E);
    CHECK(peek(scf, 0xC00) == 0x80000001);

    open(pcie + "/cycles/");
    CHECK(peek(pcie, 0x47C) == 0x3FF);
}

TEST_CASE_METHOD(CoresightRig, "Filters are masked, and none means all sources") {
    const auto [event, pmu, type, filter] = GENERATE(table<std::string, std::string, unsigned, unsigned>({
        {"nvidia_pcie_pmu_0/wr_bytes_loc,root_port=0x5/", "nvidia_pcie_pmu_0", 0x2, 0x5},
        {"nvidia_pcie_pmu_0/rd_bytes_rem/", "nvidia_pcie_pmu_0", 0x1, 0x3FF},
        {"nvidia_pcie_pmu_0/rd_bytes_rem,config1=0x400/", "nvidia_pcie_pmu_0", 0x1, 0x3FF},
        {"nvidia_mcf_pcie_pmu_1/rd_bytes_rem,config1=0x402/", "nvidia_pcie_pmu_1", 0x1, 0x2},
        {"nvidia_nvlink_c2c0_pmu_0/rd_req_loc,port=1/", "nvidia_nvlink_c2c0_pmu_0", 0x6, 0x1},
        {"nvidia_mcf_gpu_pmu_0/rd_req_loc,gpu=1/", "nvidia_nvlink_c2c0_pmu_0", 0x6, 0x1},
        {"nvidia_mcf_gpuvir_pmu_0/wr_req_rem/", "nvidia_nvlink_c2c1_pmu_0", 0x9, 0x3},
        {"nvidia_mcf_nvlink_pmu_0/rd_cum_outs_rem,socket=2/", "nvidia_cnvlink_pmu_0", 0xD, 0x2},
        {"nvidia_cnvlink_pmu_0/total_req_loc,rem_socket=0/", "nvidia_cnvlink_pmu_0", 0xA, 0xF},
        {"nvidia_scf_pmu_1/bus_cycles,config1=7/", "nvidia_scf_pmu_1", 0x1D, 0},
    }));
    CAPTURE(event);
    const Handle handle = open(event);
    CHECK(peek(pmu, 0x400) == type);
    CHECK(peek(pmu, 0xA00) == filter);
    advance(10ms);
    CHECK(truth(event) > 0);
    CHECK(read(handle)["value"] == truth(event));
}

TEST_CASE_METHOD(CoresightRig, "A filter counts only its own sources") {
    set_rate(pcie + "/rd_req_loc/", 0);
    set_rate(pcie + "/rd_req_loc,root_port=1/", 1000);
    set_rate(pcie + "/rd_req_loc,root_port=6/", 31);
    const Handles handles{open(pcie + "/rd_req_loc,root_port=1/"), open(pcie + "/rd_req_loc,root_port=8/"),
                          open(pcie + "/rd_req_loc/")};
    advance(1s);
    const Json counts = read(handles);
    CHECK(counts[0]["value"] == 1000);
    CHECK(counts[1]["value"] == 0);
    CHECK(counts[2]["value"] == 1031);
}

TEST_CASE_METHOD(CoresightRig, "Former names are not listed, and no glob reaches a PMU twice") {
    const auto matches = [&](const char* event) { return call("resolve", {{"event", event}})["matches"]; };
    CHECK(listing("nvidia_mcf_pcie_pmu_0").is_null());
    CHECK_FALSE(listing("nvidia_nvlink_c2c0_pmu_0")["formats"].contains("gpu"));
    CHECK(matches("nvidia_mcf_pcie_pmu_0/rd_req_loc/").at(0)["pmu"] == pcie);
    CHECK(matches("nvidia_mcf_pcie_pmu/rd_req_loc/").size() == 2);
    CHECK(matches("nvidia_*pcie*/rd_req_loc/").size() == 2);
    CHECK(matches("nvidia_mcf_*/rd_req_loc/").size() == 8);
    CHECK(matches("nvidia_*/rd_req_loc/").size() == 8);
}

TEST_CASE_METHOD(CoresightRig, "Withdrawn events open, but are marked and unlisted") {
    CHECK(listing(scf)["events"].size() == 54);
    CHECK(listing(pcie)["events"].size() == 15);

    const Setting file = data::shipped_file("events/coresight-nvidia.toml");
    const auto& events = file.at("scf").at("events").entries();
    CHECK(events.size() == 225);
    advance(1ms);
    int warnings = 0;
    for (const Setting& entry : events) {
        const std::string event = fmt::format("{}/{}/", scf, entry.key());
        CAPTURE(event);
        const Json opened = call("open", {{"event", event}, {"disabled", true}});
        CHECK(opened.contains("warning") == (truth(event) == 0));
        warnings += opened.contains("warning") ? 1 : 0;
    }
    CHECK(warnings == 171);
    CHECK_THAT(call("resolve", {{"event", "ocu_prb_data"}})["matches"][0]["warning"].get<std::string>(),
               has_text("withdrawn ocu_prb_data"));
    CHECK_FALSE(call("resolve", {{"event", "cmem_rd_data"}})["matches"][0].contains("warning"));
}

TEST_CASE_METHOD(CoresightRig, "What the hardware cannot count is refused") {
    const Handle leader = open(scf + "/event=0x101/");
    for (const char* event : {"/event=0x102/", "/event=0x103/", "/event=0x104/"})
        open(scf + event, {{"leader", leader}});
    CHECK_THAT(refusal(scf + "/event=0x109/", {{"leader", leader}}), has_text("EINVAL") && has_text("split"));
    CHECK_THAT(refusal(pcie + "/cycles/", {{"leader", leader}}), has_text("EINVAL") && has_text("span"));

    const Handle cycles = open(scf + "/cycles/");
    CHECK_THAT(refusal(scf + "/cycles/", {{"leader", cycles}}), has_text("EINVAL"));

    call("emulator.run_task", {{"pid", 7}, {"cpu", 0}});
    CHECK_THAT(refusal(scf + "/cycles/", {{"sample_period", 1000}}), has_text("EOPNOTSUPP"));
    CHECK_THAT(refusal(scf + "/cycles/", {{"pid", 7}}), has_text("EINVAL"));
    CHECK_THAT(refusal(scf + "/cycles/", {{"exclude", {"kernel"}}}), has_text("EINVAL"));
    CHECK_THAT(refusal(scf + "/cycles/", {{"cpu", 4}}), has_text("EINVAL") && has_text("0-3"));
    CHECK(outcome("open", {{"event", scf + "/cycles/"}, {"cpu", 3}}) == "ok");
    CHECK_THAT(refusal(scf + "/event=0x100000005/"), has_text("EINVAL") && has_text("32 bits"));
}

TEST_CASE_METHOD(CoresightRig, "A wrap sets the flag, which adds nothing to the count") {
    set_rate(scf + "/cmem_rd_data/", 0x80000011);
    const Handle handle = open(scf + "/cmem_rd_data/");
    advance(1s);
    CHECK(peek(scf, 0x000) == 0x10);
    CHECK(peek(scf, 0xC80) == 1);
    CHECK(read(handle)["value"] == 0x80000011);
}

TEST_CASE_METHOD(CoresightRig, "A byte counter that wraps in 9.5 ms loses nothing") {
    const std::string event = "nvidia_nvlink_c2c0_pmu_0/rd_bytes_loc/";
    set_rate(event, 450e9);
    const Handle handle = open(event);
    advance(2s);
    CHECK(read(handle)["value"] == 900'000'000'000);
    CHECK_FALSE(read(handle).contains("flags"));
    CHECK(outcome("emulator.set_rate", {{"event", event}, {"per_second", 6e11}}) == "EINVAL");
}

TEST_CASE_METHOD(CoresightRig, "A count of 1,800 requests in flight wraps in 1.2 ms and loses nothing") {
    const std::string event = GENERATE(
        "nvidia_nvlink_c2c0_pmu_0/rd_cum_outs_loc/", "nvidia_nvlink_c2c1_pmu_0/event=0xd/",
        "nvidia_scf_pmu_0/cmem_rd_outstanding/", "nvidia_scf_pmu_0/gmem_rd_outstanding/",
        "nvidia_scf_pmu_0/socket_1_rd_outstanding/", "nvidia_scf_pmu_0/remote_socket_rd_outstanding/");
    CAPTURE(event);
    set_rate(event, 1800 * 2e9);
    const Handle handle = open(event);
    advance(100ms);
    CHECK(read(handle)["value"] == 360'000'000'000);
    CHECK_FALSE(read(handle).contains("flags"));
}

TEST_CASE_METHOD(CoresightRig, "An event with no name may be one of requests in flight, so 1.5 ms is late") {
    const Handle unnamed = open(pcie + "/event=0x40/");
    const Handle bytes = open(scf + "/cmem_wr_total_bytes/");
    call("emulator.fault", {{"kind", "stall"}, {"ns", 1'500'000}});
    CHECK(read(unnamed).value("flags", Json::array()) == Json::array({"late_poll"}));
    CHECK_FALSE(read(bytes).contains("flags"));
}

TEST_CASE_METHOD(CoresightRig, "Events come and go without disturbing a running one") {
    const Handle steady = open(scf + "/cmem_rd_access/");
    advance(3ms);
    const Handle brief = open(scf + "/cycles/");
    advance(3ms);
    close(brief);
    advance(3ms);
    CHECK(read(steady)["value"] == truth(scf + "/cmem_rd_access/"));
    CHECK(peek(scf, 0xC00) == 1);
    close(steady);
    CHECK(peek(scf, 0xC00) == 0);
    CHECK(peek(scf, 0xE04) == 0);
}

}  // namespace perfcore::testing
