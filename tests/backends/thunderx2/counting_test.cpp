// ThunderX2 as a client meets it, through the daemon and its socket.

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

using namespace std::chrono_literals;

TEST_CASE("Six L3C events on four counters run two thirds of the time and scale to the truth") {
    TestDaemon daemon(
        {"thunderx2", "[[policy]]\npmu = 'uncore_l3c_*'\nmux = 'rotate'\nwrite_limit = false\n"});
    Wire wire = daemon.connect();
    std::map<std::string, Handle> handles;
    for (const char* name :
         {"read_request", "read_hit", "writeback_request", "evict_request", "inv_request", "inv_hit"}) {
        const std::string event = fmt::format("uncore_l3c_0/{}/", name);
        handles[event] = wire.open(event);
    }
    wire.advance(3s);
    for (const auto& [event, handle] : handles) wire.set_rate(event, 1e8 * static_cast<double>(handle));
    wire.advance(3s);

    for (const auto& [event, handle] : handles) {
        const Json count = wire.read(handle);
        CHECK(count["time_enabled"] == 6'000'000'000);
        CHECK(count["time_running"] == 4'000'000'000);
        CHECK(count["scaled"].get<double>() == Approx(static_cast<double>(wire.truth(event))).epsilon(0.01));
    }
}

TEST_CASE("A 32-bit counter stays exact through 100 wraps") {
    const auto [event, reported_per_raw] =
        GENERATE(table<std::string, double>({{"uncore_l3c_0/read_request/", 16},
                                             {"uncore_dmc_1/cnt_cycles/", 8},
                                             {"uncore_dmc_0/data_transfers/", 2}}));
    TestDaemon daemon({"thunderx2"});
    Wire wire = daemon.connect();
    wire.set_rate(event, 4e9 * reported_per_raw);
    const Handle handle = wire.open(event);
    wire.advance(110s);

    const Json count = wire.read(handle);
    CHECK(count["value"].get<double>() / reported_per_raw > 100 * 0x1p32);
    CHECK(count["value"] == wire.truth(event));
    CHECK(count["scaled"] == count["value"]);
    CHECK(count["margin"] == 0);
    CHECK_FALSE(count.contains("flags"));
}

TEST_CASE("Every listed ThunderX2 event counts what really happened") {
    TestDaemon daemon({"thunderx2"});
    Wire wire = daemon.connect();
    int counted = 0;
    const Json pmus = wire.call("list")["pmus"];
    for (const Json& pmu : pmus) {
        if (pmu["driver"] != "thunderx2") continue;
        CHECK(pmu["emulated"] == true);
        CHECK(pmu["policy"]["mux"] == "off");
        for (const Json& named : pmu["events"]) {
            const auto event =
                fmt::format("{}/{}/", pmu["name"].get<std::string>(), named["name"].get<std::string>());
            CAPTURE(event);
            const std::uint64_t before = wire.truth(event);
            const Handle handle = wire.open(event);
            wire.advance(1s);
            CHECK(wire.truth(event) > before);
            CHECK(wire.read(handle)["value"] == wire.truth(event) - before);
            wire.close(handle);
            ++counted;
        }
    }
    CHECK(counted == 32);
}

TEST_CASE("Only the first tile is counted, so uneven traffic shows in the estimate") {
    TestDaemon daemon({"thunderx2", "[emulator.models.l3c_0]\nskew = 2\n"});
    Wire wire = daemon.connect();
    const Handle handle = wire.open("uncore_l3c_0/read_hit/");
    wire.advance(1s);
    CHECK(wire.read(handle)["value"] == 2 * wire.truth("uncore_l3c_0/read_hit/"));
}

TEST_CASE("ThunderX2 refuses what Linux refuses") {
    TestDaemon daemon({"thunderx2"});
    Wire wire = daemon.connect();
    wire.call("emulator.run_task", {{"pid", 7}, {"cpu", 0}});
    const auto open = [&](const std::string& event, Json options = Json::object()) {
        options["event"] = event;
        return wire.outcome("open", options);
    };

    SECTION("an event number out of range, as all 64 bits") {
        CHECK(open("uncore_l3c_0/event=0x18/") == "EINVAL");
        CHECK(open("uncore_l3c_0/config=0x100000001/") == "EINVAL");
        CHECK(open("uncore_dmc_0/event=0x10/") == "EINVAL");
        CHECK(open("uncore_ccpi2_0/event=0x200/") == "EINVAL");
        CHECK(open("uncore_ccpi2_0/event=0x1ff/") == "ok");
    }
    SECTION("sampling, tasks and excludes") {
        const std::string event = "uncore_l3c_0/read_hit/";
        CHECK(open(event, {{"sample_period", 1000}}) == "EINVAL");
        CHECK(open(event, {{"pid", 7}}) == "EINVAL");
        CHECK(open(event, {{"cpu", -1}}) == "EINVAL");
        CHECK(open(event + "u") == "EINVAL");
        for (const char* flag : {"user", "kernel", "hv", "idle", "host", "guest"})
            CHECK(open(event, {{"exclude", {flag}}}) == "EINVAL");
    }
    SECTION("the fifth member of a group, even under a disabled leader") {
        const Handle leader = wire.open("uncore_dmc_0/event=1/", {{"disabled", GENERATE(false, true)}});
        for (const char* name : {"write_txns", "read_txns", "data_transfers"})
            CHECK(open(fmt::format("uncore_dmc_0/{}/", name), {{"leader", leader}}) == "ok");
        CHECK(open("uncore_dmc_0/event=9/", {{"leader", leader}}) == "EINVAL");
        CHECK(open("cpu-clock", {{"leader", leader}}) == "ok");
    }
    SECTION("a group across two blocks") {
        CHECK(open("uncore_dmc_0/read_txns/", {{"leader", wire.open("uncore_l3c_0/read_hit/")}}) == "EINVAL");
    }
}

TEST_CASE("Event 0 opens and counts nothing") {
    TestDaemon daemon({"thunderx2"});
    Wire wire = daemon.connect();
    const Handle handle = wire.open("uncore_l3c_0//");
    wire.advance(1s);
    CHECK(wire.read(handle)["scaled"] == 0);
}

TEST_CASE("An uncore event moves to its socket's CPU, whichever was asked for") {
    TestDaemon daemon({"thunderx2"});
    Wire wire = daemon.connect();
    const Handle leader = wire.open("uncore_l3c_1/read_hit/", {{"cpu", 0}});
    wire.open("uncore_l3c_1/inv_hit/", {{"cpu", 7}, {"leader", leader}});
    CHECK(wire.inspect("uncore_l3c_1")["registers"]["0xb0"] == "0xa8");
    CHECK(wire.inspect("uncore_l3c_0")["write_times"].empty());
}

}  // namespace perfcore::testing
