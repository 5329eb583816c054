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
    Connected rig({.machine = machine});
    const std::string event = pmu + terms;
    const Handle early = rig.open(event, {{"cpu", cpu}});
    rig.advance(1s);
    const Json writes = rig.stats(pmu)["writes"];

    plug(rig, "offline", cpu);
    CHECK(cpus_of(rig, pmu) == Json{cpu + 1});
    CHECK(rig.call("resolve", {{"event", event}})["matches"][0]["cpus"] == Json{cpu + 1});
    CHECK(rig.outcome("open", {{"event", event}, {"cpu", cpu}}) == "ENODEV");
    const Handles late{rig.open(event), rig.open(event, {{"cpu", cpu + 1}})};
    const std::uint64_t before = rig.truth(event);
    rig.advance(1s);

    CHECK(rig.read(early)["value"] == rig.truth(event));
    for (const Json& count : rig.read(late)) CHECK(count["value"] == rig.truth(event) - before);
    CHECK(rig.stats(pmu)["writes"] == writes);
    CHECK(run(rig.perfcore({"stat", "-a", "-e", event, "true"})).status == 0);
    plug(rig, "online", cpu);
    CHECK(cpus_of(rig, pmu) == Json{cpu});
}

TEST_CASE("A CPU's own events stop with it, and count again once enabled on its return") {
    Connected rig({.machine = "generic"});
    const std::string event = "emu_cpu/event=1/";
    rig.set_rate(event, 1000);
    const Handle leader = rig.open(event, {{"cpu", 0}});
    const Handle member = rig.open("cpu-clock", {{"cpu", 0}, {"leader", leader}});
    const Handle disabled = rig.open(event, {{"cpu", 0}, {"disabled", true}});
    const Handle elsewhere = rig.open(event, {{"cpu", 1}});
    rig.advance(1s);

    plug(rig, "offline", 0);
    rig.call("enable", {{"handle", disabled}});
    rig.advance(1s);
    CHECK(cpus_of(rig, "emu_cpu") == Json{1});
    CHECK(rig.read(rig.open(event))["state"] == "active");
    for (const Json& count : rig.read({leader, disabled})) {
        CHECK(count["state"] == "error");
        CHECK_THAT(count["reason"].get<std::string>(), has_text("CPU 0 is offline"));
    }
    CHECK(rig.read(leader)["value"] == 1000);
    CHECK(rig.read(disabled)["scaled"].is_null());
    CHECK(rig.read(elsewhere)["value"] == 2000);

    SECTION("an orphan does not start there either") {
        rig.close(leader);
        rig.advance(1s);
        CHECK(rig.read(member)["state"] == "error");
        CHECK(rig.read(member)["value"] == 1'000'000'000);
    }
    SECTION("the whole group comes back") {
        plug(rig, "online", 0);
        rig.call("enable", {{"handle", leader}});
        rig.advance(1s);
        CHECK(rig.read(leader)["value"] == 2000);
        CHECK(rig.read(member)["value"] == 2'000'000'000);
    }
}

}  // namespace
}  // namespace perfcore::testing
