// CPUs that go offline and come back.

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

using namespace std::chrono_literals;

void plug(Wire& wire, const char* kind, int cpu) {
    wire.call("emulator.fault", {{"kind", kind}, {"cpu", cpu}});
}

Json cpus_of(Wire& wire, const std::string& name) {
    const Json pmus = wire.call("list")["pmus"];
    return (*std::ranges::find(pmus, name,
                               [](const Json& pmu) { return pmu["name"].get<std::string>(); }))["cpus"];
}

TEST_CASE("Uncore events move to another CPU of their socket, with no write and no loss") {
    const auto [machine, pmu, terms, cpu] = GENERATE(
        table<std::string, std::string, std::string, int>({{"thunderx2", "uncore_l3c_0", "/read_hit/", 0},
                                                           {"thunderx2", "uncore_dmc_1", "/read_txns/", 4},
                                                           {"grace", "nvidia_scf_pmu_1", "/cmem_rd_data/", 4},
                                                           {"skylake", "uncore_clock", "/clockticks/", 0}}));
    TestDaemon daemon({.machine = machine});
    Wire wire = daemon.connect();
    const std::string event = pmu + terms;
    const Handle early = wire.open(event, {{"cpu", cpu}});
    wire.advance(1s);
    const Json writes = wire.stats(pmu)["writes"];

    plug(wire, "offline", cpu);
    CHECK(cpus_of(wire, pmu) == Json{cpu + 1});
    CHECK(wire.call("resolve", {{"event", event}})["matches"][0]["cpus"] == Json{cpu + 1});
    CHECK(wire.outcome("open", {{"event", event}, {"cpu", cpu}}) == "ENODEV");
    const Handles late{wire.open(event), wire.open(event, {{"cpu", cpu + 1}})};
    const std::uint64_t before = wire.truth(event);
    wire.advance(1s);

    CHECK(wire.read(early)["value"] == wire.truth(event));
    for (const Json& count : wire.read(late)) CHECK(count["value"] == wire.truth(event) - before);
    CHECK(wire.stats(pmu)["writes"] == writes);
    CHECK(run(daemon.perfcore({"stat", "-a", "-e", event, "true"})).status == 0);
    plug(wire, "online", cpu);
    CHECK(cpus_of(wire, pmu) == Json{cpu});
}

TEST_CASE("A CPU's own events stop with it, and count again once enabled on its return") {
    TestDaemon daemon({.machine = "generic"});
    Wire wire = daemon.connect();
    const std::string event = "emu_cpu/event=1/";
    wire.set_rate(event, 1000);
    const Handle leader = wire.open(event, {{"cpu", 0}});
    const Handle member = wire.open("cpu-clock", {{"cpu", 0}, {"leader", leader}});
    const Handle disabled = wire.open(event, {{"cpu", 0}, {"disabled", true}});
    const Handle elsewhere = wire.open(event, {{"cpu", 1}});
    wire.advance(1s);

    plug(wire, "offline", 0);
    wire.call("enable", {{"handle", disabled}});
    wire.advance(1s);
    CHECK(cpus_of(wire, "emu_cpu") == Json{1});
    CHECK(wire.read(wire.open(event))["state"] == "active");
    for (const Json& count : wire.read({leader, disabled})) {
        CHECK(count["state"] == "error");
        CHECK_THAT(count["reason"].get<std::string>(), has_text("CPU 0 is offline"));
    }
    CHECK(wire.read(leader)["value"] == 1000);
    CHECK(wire.read(disabled)["scaled"].is_null());
    CHECK(wire.read(elsewhere)["value"] == 2000);

    SECTION("an orphan does not start there either") {
        wire.close(leader);
        wire.advance(1s);
        CHECK(wire.read(member)["state"] == "error");
        CHECK(wire.read(member)["value"] == 1'000'000'000);
    }
    SECTION("the whole group comes back") {
        plug(wire, "online", 0);
        wire.call("enable", {{"handle", leader}});
        wire.advance(1s);
        CHECK(wire.read(leader)["value"] == 2000);
        CHECK(wire.read(member)["value"] == 2'000'000'000);
    }
}

}  // namespace
}  // namespace perfcore::testing
