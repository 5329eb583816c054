// ThunderX2 as a client meets it, through the daemon and its socket.

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

TEST_CASE("Six L3C events on four counters run two thirds of the time and scale to the truth") {
    Connected rig({"thunderx2", "[[policy]]\npmu = 'uncore_l3c_*'\nmux = 'rotate'\nwrite_limit = false\n"});
    std::map<std::string, Handle> handles;
    for (const char* name :
         {"read_request", "read_hit", "writeback_request", "evict_request", "inv_request", "inv_hit"}) {
        const std::string event = fmt::format("uncore_l3c_0/{}/", name);
        handles[event] = rig.open(event);
    }
    rig.advance(3s);
    for (const auto& [event, handle] : handles) rig.set_rate(event, 1e8 * static_cast<double>(handle));
    rig.advance(3s);

    for (const auto& [event, handle] : handles) {
        const Json count = rig.read(handle);
        CHECK(count["time_enabled"] == 6'000'000'000);
        CHECK(count["time_running"] == 4'000'000'000);
        CHECK(count["scaled"].get<double>() == Approx(static_cast<double>(rig.truth(event))).epsilon(0.01));
    }
}

TEST_CASE("A 32-bit counter stays exact through 100 wraps") {
    const auto [event, reported_per_raw] =
        GENERATE(table<std::string, double>({{"uncore_l3c_0/read_request/", 16},
                                             {"uncore_dmc_1/cnt_cycles/", 8},
                                             {"uncore_dmc_0/data_transfers/", 2}}));
    Connected rig({"thunderx2"});
    rig.set_rate(event, 4e9 * reported_per_raw);
    const Handle handle = rig.open(event);
    rig.advance(110s);

    const Json count = rig.read(handle);
    CHECK(count["value"].get<double>() / reported_per_raw > 100 * 0x1p32);
    CHECK(count["value"] == rig.truth(event));
    CHECK(count["scaled"] == count["value"]);
    CHECK(count["margin"] == 0);
    CHECK_FALSE(count.contains("flags"));
}

TEST_CASE("Every listed ThunderX2 event counts what really happened") {
    Connected rig({"thunderx2"});
    int counted = 0;
    const Json pmus = rig.call("list")["pmus"];
    for (const Json& pmu : pmus) {
        if (pmu["driver"] != "thunderx2") continue;
        CHECK(pmu["emulated"] == true);
        CHECK(pmu["policy"]["mux"] == "off");
        for (const Json& named : pmu["events"]) {
            const auto event =
                fmt::format("{}/{}/", pmu["name"].get<std::string>(), named["name"].get<std::string>());
            CAPTURE(event);
            const std::uint64_t before = rig.truth(event);
            const Handle handle = rig.open(event);
            rig.advance(1s);
            CHECK(rig.truth(event) > before);
            CHECK(rig.read(handle)["value"] == rig.truth(event) - before);
            rig.close(handle);
            ++counted;
        }
    }
    CHECK(counted == 32);
}

TEST_CASE("Only the first tile is counted, so uneven traffic shows in the estimate") {
    Connected rig({"thunderx2", "[emulator.models.l3c_0]\nskew = 2\n"});
    const Handle handle = rig.open("uncore_l3c_0/read_hit/");
    rig.advance(1s);
    CHECK(rig.read(handle)["value"] == 2 * rig.truth("uncore_l3c_0/read_hit/"));
}

TEST_CASE("ThunderX2 refuses what Linux refuses") {
    Connected rig({"thunderx2"});
    rig.call("emulator.run_task", {{"pid", 7}, {"cpu", 0}});

    SECTION("an event number out of range, as all 64 bits") {
        CHECK(rig.open_outcome("uncore_l3c_0/event=0x18/") == "EINVAL");
        CHECK(rig.open_outcome("uncore_l3c_0/config=0x100000001/") == "EINVAL");
        CHECK(rig.open_outcome("uncore_dmc_0/event=0x10/") == "EINVAL");
        CHECK(rig.open_outcome("uncore_ccpi2_0/event=0x200/") == "EINVAL");
        CHECK(rig.open_outcome("uncore_ccpi2_0/event=0x1ff/") == "ok");
    }
    SECTION("sampling, tasks and excludes") {
        const std::string event = "uncore_l3c_0/read_hit/";
        CHECK(rig.open_outcome(event, {{"sample_period", 1000}}) == "EINVAL");
        CHECK(rig.open_outcome(event, {{"pid", 7}}) == "EINVAL");
        CHECK(rig.open_outcome(event, {{"cpu", -1}}) == "EINVAL");
        CHECK(rig.open_outcome(event + "u") == "EINVAL");
        for (const char* flag : {"user", "kernel", "hv", "idle", "host", "guest"})
            CHECK(rig.open_outcome(event, {{"exclude", {flag}}}) == "EINVAL");
    }
    SECTION("the fifth member of a group, even under a disabled leader") {
        const Handle leader = rig.open("uncore_dmc_0/event=1/", {{"disabled", GENERATE(false, true)}});
        for (const char* name : {"write_txns", "read_txns", "data_transfers"})
            CHECK(rig.open_outcome(fmt::format("uncore_dmc_0/{}/", name), {{"leader", leader}}) == "ok");
        CHECK(rig.open_outcome("uncore_dmc_0/event=9/", {{"leader", leader}}) == "EINVAL");
        CHECK(rig.open_outcome("cpu-clock", {{"leader", leader}}) == "ok");
    }
    SECTION("a group across two blocks") {
        CHECK(rig.open_outcome("uncore_dmc_0/read_txns/", {{"leader", rig.open("uncore_l3c_0/read_hit/")}}) ==
              "EINVAL");
    }
}

TEST_CASE("Event 0 opens and counts nothing") {
    Connected rig({"thunderx2"});
    const Handle handle = rig.open("uncore_l3c_0//");
    rig.advance(1s);
    CHECK(rig.read(handle)["scaled"] == 0);
}

TEST_CASE("An uncore event moves to its socket's CPU, whichever was asked for") {
    Connected rig({"thunderx2"});
    const Handle leader = rig.open("uncore_l3c_1/read_hit/", {{"cpu", 0}});
    rig.open("uncore_l3c_1/inv_hit/", {{"cpu", 7}, {"leader", leader}});
    CHECK(rig.inspect("uncore_l3c_1")["registers"]["0xb0"] == "0xa8");
    CHECK(rig.inspect("uncore_l3c_0")["write_times"].empty());
}

}  // namespace perfcore::testing
