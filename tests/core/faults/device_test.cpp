// Devices that fail, suspends and stalls, provoked through emulator.fault.

#include <csignal>

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

using namespace std::chrono_literals;

const std::string l3c_hits = "uncore_l3c_0/read_hit/";
const std::string dmc_reads = "uncore_dmc_0/read_txns/";

TEST_CASE("A device that is cut off keeps its counts, and the others go on") {
    const auto [kind, cause] =
        GENERATE(table<std::string, std::string>({{"remove", "has been removed"},
                                                  {"sigbus", "SIGBUS"},
                                                  {"missing_module", "modprobe"},
                                                  {"missing_privilege", "CAP_SYS_RAWIO"}}));
    Connected rig({.machine = "thunderx2"});
    rig.set_rate(l3c_hits, 16'000);
    rig.set_rate(dmc_reads, 8'000);
    const Handle lost = rig.open(l3c_hits);
    const Handle other = rig.open(dmc_reads);
    rig.advance(1s);

    rig.call("emulator.fault", {{"kind", kind}, {"pmu", "uncore_l3c_0"}});
    rig.advance(2s);
    const Json count = rig.read(lost);
    CHECK(count["state"] == "error");
    CHECK_THAT(count["reason"].get<std::string>(), has_text(cause));
    CHECK(count["value"] == 16'000);
    CHECK(count["time_running"] == 1'000'000'000);
    CHECK(rig.read(other)["value"] == 24'000);

    const Json later = rig.read(rig.open("uncore_l3c_0/read_request/"));
    CHECK(later["state"] == "error");
    CHECK(later["scaled"].is_null());
    rig.call("enable", {{"handle", lost}});
    CHECK(rig.read(lost)["state"] == "error");
    CHECK(rig.stop(SIGTERM) == 0);
}

TEST_CASE("Any request can be the first to find a device gone") {
    Connected rig({.machine = "thunderx2"});
    const Handle first = rig.open(l3c_hits);
    const Handle bystander = rig.open("uncore_l3c_0/inv_hit/");
    const Handle leader = rig.open("uncore_l3c_0/read_request/", {{"disabled", true}});
    rig.open(l3c_hits, {{"leader", leader}});
    rig.advance(100ms);
    rig.call("emulator.fault", {{"kind", "remove"}, {"pmu", "uncore_l3c_0"}});

    const auto [method, params] = GENERATE_COPY(table<std::string, Json>({{"close", {{"handle", first}}},
                                                                          {"close", {{"handle", leader}}},
                                                                          {"disable", {{"handle", first}}},
                                                                          {"reset", {{"handle", first}}},
                                                                          {"open", {{"event", l3c_hits}}}}));
    CAPTURE(method, params);
    rig.call(method, params);
    CHECK(rig.read(bystander)["state"] == "error");
    CHECK(rig.read(rig.open(dmc_reads))["state"] == "active");
}

TEST_CASE("An event whose start was refused is never given what its counter counts for another") {
    Connected rig(
        {.machine = "thunderx2",
         .config =
             "[[policy]]\npmu = 'uncore_l3c_0'\ncounters = 1\nwrite_limit = { writes = 2, per = '1s' }"});
    const Handle before = rig.open(l3c_hits);
    rig.call("emulator.fault", {{"kind", "lockdown"}, {"pmu", "uncore_l3c_0"}});
    const Handle refused = rig.open("uncore_l3c_0/inv_hit/");
    rig.close(before);
    for (int round = 0; round < 30; ++round) {
        rig.advance(100ms);
        rig.call("enable", {{"handle", refused}});
    }
    rig.advance(5s);
    const Json count = rig.read(refused);
    CHECK(count["state"] == "error");
    CHECK(count["value"] == 0);
    CHECK(count["time_running"] == 0);
}

TEST_CASE("Under lockdown what is running counts on, and nothing can start") {
    Connected rig({.machine = "skylake"});
    const Handle running = rig.open("uncore_clock/clockticks/");
    rig.call("emulator.fault", {{"kind", "lockdown"}, {"model", "package"}});
    const Handle refused = rig.open("uncore_arb/event=0x81,umask=1/");
    rig.advance(1s);
    CHECK(rig.read(running)["value"] == rig.truth("uncore_clock/clockticks/"));
    CHECK(rig.read(refused)["state"] == "error");
    CHECK_THAT(rig.read(refused)["reason"].get<std::string>(), has_text("lockdown"));
    CHECK(rig.stop(SIGTERM) == 0);
}

TEST_CASE("An interrupt from a device that is cut off does not end the daemon") {
    const auto [machine, model, event] = GENERATE(table<std::string, std::string, std::string>(
        {{"generic", "emu_cpu", "emu_cpu/event=0x11/"}, {"power9", "cpu", "cpu/event=0x1e/"}}));
    Connected rig({.machine = machine});
    const Handle sampling = rig.open(event, {{"sample_period", 1'000'000}});
    rig.call("emulator.fault", {{"kind", "remove"}, {"pmu", model}});
    rig.advance(10ms);
    CHECK(rig.read(sampling)["state"] == "error");
}

TEST_CASE("A fault in the configuration keeps the daemon from starting, as a real one would") {
    const auto [kind, remedy] =
        GENERATE(table<std::string, std::string>({{"lockdown", "boot without lockdown"},
                                                  {"missing_module", "modprobe msr"},
                                                  {"missing_privilege", "CAP_SYS_RAWIO"},
                                                  {"lockdwon", "'lockdwon' is not one of"}}));
    const Scratch folder;
    const auto file = folder.write("fault.toml", "emulator.faults.package = '" + kind + "'");
    const Finished check = run_perfcored({"--emulate", "skylake", "--config", file, "--check"});
    CHECK(check.status == 1);
    CHECK_THAT(check.err, has_text(remedy));
}

TEST_CASE("A suspend flags what was counting on registers, until the next reset") {
    Connected rig({.machine = "thunderx2"});
    rig.set_rate(l3c_hits, 16'000);
    const Handle hits = rig.open(l3c_hits);
    const Handle clock = rig.open("cpu-clock");
    rig.advance(1250ms);  // the last poll was at 1 s
    rig.call("emulator.fault", {{"kind", "suspend"}});
    rig.advance(750ms);

    const Json count = rig.read(hits);
    CHECK(count["state"] == "active");
    CHECK(count["flags"] == Json{"gap"});
    CHECK(count["value"] == 28'000);
    CHECK(count["time_running"] == 1'750'000'000);
    CHECK(count["scaled"] == 32'000);
    CHECK(rig.read(clock)["value"] == 2'000'000'000);
    CHECK_FALSE(rig.read(clock).contains("flags"));

    rig.call("reset", {{"handle", hits}});
    rig.advance(1s);
    CHECK(rig.read(hits)["value"] == 16'000);
    CHECK_FALSE(rig.read(hits).contains("flags"));
}

TEST_CASE("Programming a device again and again after suspends stays within its write limit") {
    Connected rig({.machine = "thunderx2"});
    Handles events;
    for (int id = 1; id <= 4; ++id)
        events.push_back(rig.open("uncore_l3c_0/event=" + std::to_string(id) + "/"));
    for (int round = 0; round < 100; ++round) {
        rig.call("emulator.fault", {{"kind", "suspend"}});
        rig.advance(10ms);
    }
    rig.advance(1s);
    for (const Json& count : rig.read(events)) CHECK(count["state"] == "active");

    const auto times = rig.inspect("uncore_l3c_0")["write_times"].get<std::vector<std::int64_t>>();
    REQUIRE(times.size() > 32);
    for (std::size_t i = 16; i < times.size(); ++i) REQUIRE(Duration{times[i] - times[i - 16]} > 250ms);
}

TEST_CASE("Sampling goes on after a suspend") {
    Connected rig({.machine = "generic"});
    rig.set_rate("emu_cpu/event=1/", 1000);
    const Handle event = rig.open("emu_cpu/event=1/", {{"sample_period", 100}});
    rig.advance(200ms);
    rig.call("emulator.fault", {{"kind", "suspend"}});
    rig.advance(300ms);
    CHECK(rig.read(event)["value"] == 500);
    CHECK(rig.notifications.size() == 5);
}

TEST_CASE("A stall that could hide a wrap is flagged") {
    Connected rig({.machine = "thunderx2"});
    const Handle hits = rig.open(l3c_hits);
    rig.call("emulator.fault", {{"kind", "stall"}, {"ns", 900'000'000}});
    CHECK_FALSE(rig.read(hits).contains("flags"));
    rig.call("emulator.fault", {{"kind", "stall"}, {"ns", 1'100'000'000}});
    CHECK(rig.read(hits)["flags"] == Json{"late_poll"});
    CHECK(rig.read(hits)["time_enabled"] == 2'000'000'000);
}

TEST_CASE("A fault that makes no sense is refused") {
    Connected rig({.machine = "generic"});
    CHECK(rig.outcome("emulator.fault", {{"kind", "fire"}}) == "EINVAL");
    CHECK(rig.outcome("emulator.fault", {{"kind", "remove"}}) == "EINVAL");
    CHECK(rig.outcome("emulator.fault", {{"kind", "remove"}, {"pmu", "software"}}) == "EINVAL");
    CHECK(rig.outcome("emulator.fault", {{"kind", "remove"}, {"model", "none"}}) == "ENOENT");
    CHECK(rig.outcome("emulator.fault", {{"kind", "suspend"}, {"ns", 5}}) == "EINVAL");
    CHECK(rig.outcome("emulator.fault", {{"kind", "offline"}, {"cpu", 9}}) == "EINVAL");
    CHECK(rig.outcome("emulator.fault", {{"kind", "offline"}, {"cpu", 0}}) == "ok");
    CHECK(rig.outcome("emulator.fault", {{"kind", "offline"}, {"cpu", 1}}) == "EBUSY");
    CHECK(rig.outcome("emulator.run_task", {{"pid", 5}, {"cpu", 0}}) == "ENODEV");
}

}  // namespace
}  // namespace perfcore::testing
