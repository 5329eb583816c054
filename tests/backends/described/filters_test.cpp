// Events that need different values in a filter that their counters share.

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

TEST_CASE("Events whose filters conflict take turns, and scale to the truth") {
    const Words events = GENERATE(
        Words{"imx8_ddr0/axid-read,axi_id=1/", "imx8_ddr0/axid-write,axi_id=2/",
              "imx8_ddr0/axid-read,axi_id=3/"},
        Words{"hisi_sccl0_l3c0/l3c_ref/", "hisi_sccl0_l3c0/l3c_ref,tt_core=1/",
              "hisi_sccl0_l3c0/l3c_hit,tt_req=4/"},
        Words{"smmuv3_pmcg_0/transaction/", "smmuv3_pmcg_0/transaction,filter_enable=1,filter_stream_id=1/",
              "smmuv3_pmcg_0/transaction,filter_enable=1,filter_stream_id=2/"});
    const std::string policy =
        GENERATE("mux = 'rotate'", "mux = 'spread'", "write_limit = { writes = 30, per = '50ms' }");
    CAPTURE(events, policy);
    const std::string pmu = events[0].substr(0, events[0].find('/'));
    Connected rig(
        {"described", fmt::format("emulator.models.smmu.reset.0xe00 = 0x80_1f03\n[[policy]]\npmu = '{}'\n{}",
                                  pmu, policy)});
    Handles handles;
    for (double rate = 1e6; const std::string& event : events) {
        rig.set_rate(event, rate *= 3);
        handles.push_back(rig.open(event));
    }
    rig.advance(6s);

    double running = 0;
    for (double rate = 1e6; const Json& count : rig.read(handles)) {
        CHECK(count["scaled"].get<double>() == Approx(6 * (rate *= 3)).epsilon(1e-3));
        CHECK(count["time_running"] > 1e9);
        running += count["time_running"].get<double>();
    }
    CHECK(running <= 6e9);
    const Json times = rig.inspect(pmu)["write_times"];
    for (std::size_t i = 30; i < times.size() && policy.starts_with("write_limit"); ++i)
        REQUIRE(times[i].get<std::int64_t>() - times[i - 30].get<std::int64_t>() > 50'000'000);
}

TEST_CASE(
    "Events that agree on a filter, or do not heed it, run together, and a group that disagrees is refused") {
    Connected rig({"described", "[[policy]]\npmu = 'imx8*'\nmux = 'off'"});
    const Handle leader = rig.open("imx8_ddr0/axid-read,axi_id=1/");
    CHECK_THAT(try_open(rig, "imx8_ddr0/axid-write,axi_id=2/", {{"leader", leader}}),
               has_text("EINVAL") && has_text("share filters"));
    const Handle waiting = rig.open("imx8_ddr0/axid-write,axi_id=2/");
    rig.advance(1s);
    CHECK(rig.read(waiting)["time_running"] == 0);
    rig.close(waiting);

    const Handles together{rig.open("imx8_ddr0/axid-write,axi_id=1/"), rig.open("imx8_ddr0/read/")};
    rig.advance(1s);
    for (const Json& count : rig.read(together)) CHECK(count["time_running"] == 1'000'000'000);
}

}  // namespace perfcore::testing
