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
    TestDaemon daemon({.machine = "thunderx2"});
    Wire wire = daemon.connect();
    wire.set_rate(l3c_hits, 16'000);
    wire.set_rate(dmc_reads, 8'000);
    const Handle lost = wire.open(l3c_hits);
    const Handle other = wire.open(dmc_reads);
    wire.advance(1s);

    wire.call("emulator.fault", {{"kind", kind}, {"pmu", "uncore_l3c_0"}});
    wire.advance(2s);
    const Json count = wire.read(lost);
    CHECK(count["state"] == "error");
    CHECK_THAT(count["reason"].get<std::string>(), has_text(cause));
    CHECK(count["value"] == 16'000);
    CHECK(count["time_running"] == 1'000'000'000);
    CHECK(wire.read(other)["value"] == 24'000);

    const Json later = wire.read(wire.open("uncore_l3c_0/read_request/"));
    CHECK(later["state"] == "error");
    CHECK(later["scaled"].is_null());
    wire.call("enable", {{"handle", lost}});
    CHECK(wire.read(lost)["state"] == "error");
    CHECK(daemon.stop(SIGTERM) == 0);
}

TEST_CASE("Any request can be the first to find a device gone") {
    TestDaemon daemon({.machine = "thunderx2"});
    Wire wire = daemon.connect();
    const Handle first = wire.open(l3c_hits);
    const Handle bystander = wire.open("uncore_l3c_0/inv_hit/");
    const Handle leader = wire.open("uncore_l3c_0/read_request/", {{"disabled", true}});
    wire.open(l3c_hits, {{"leader", leader}});
    wire.advance(100ms);
    wire.call("emulator.fault", {{"kind", "remove"}, {"pmu", "uncore_l3c_0"}});

    const auto [method, params] = GENERATE_COPY(table<std::string, Json>({{"close", {{"handle", first}}},
                                                                          {"close", {{"handle", leader}}},
                                                                          {"disable", {{"handle", first}}},
                                                                          {"reset", {{"handle", first}}},
                                                                          {"open", {{"event", l3c_hits}}}}));
    CAPTURE(method, params);
    wire.call(method, params);
    CHECK(wire.read(bystander)["state"] == "error");
    CHECK(wire.read(wire.open(dmc_reads))["state"] == "active");
}

TEST_CASE("An event whose start was refused is never given what its counter counts for another") {
    TestDaemon daemon(
        {.machine = "thunderx2",
         .config =
             "[[policy]]\npmu = 'uncore_l3c_0'\ncounters = 1\nwrite_limit = { writes = 2, per = '1s' }"});
    Wire wire = daemon.connect();
    const Handle before = wire.open(l3c_hits);
    wire.call("emulator.fault", {{"kind", "lockdown"}, {"pmu", "uncore_l3c_0"}});
    const Handle refused = wire.open("uncore_l3c_0/inv_hit/");
    wire.close(before);
    for (int round = 0; round < 30; ++round) {
        wire.advance(100ms);
        wire.call("enable", {{"handle", refused}});
    }
    wire.advance(5s);
    const Json count = wire.read(refused);
    CHECK(count["state"] == "error");
    CHECK(count["value"] == 0);
    CHECK(count["time_running"] == 0);
}

TEST_CASE("Under lockdown what is running counts on, and nothing can start") {
    TestDaemon daemon({.machine = "skylake"});
    Wire wire = daemon.connect();
    const Handle running = wire.open("uncore_clock/clockticks/");
    wire.call("emulator.fault", {{"kind", "lockdown"}, {"model", "package"}});
    const Handle refused = wire.open("uncore_arb/event=0x81,umask=1/");
    wire.advance(1s);
    CHECK(wire.read(running)["value"] == wire.truth("uncore_clock/clockticks/"));
    CHECK(wire.read(refused)["state"] == "error");
    CHECK_THAT(wire.read(refused)["reason"].get<std::string>(), has_text("lockdown"));
    CHECK(daemon.stop(SIGTERM) == 0);
}

TEST_CASE("An interrupt from a device that is cut off does not end the daemon") {
    const auto [machine, model, event] = GENERATE(table<std::string, std::string, std::string>(
        {{"generic", "emu_cpu", "emu_cpu/event=0x11/"}, {"power9", "cpu", "cpu/event=0x1e/"}}));
    TestDaemon daemon({.machine = machine});
    Wire wire = daemon.connect();
    const Handle sampling = wire.open(event, {{"sample_period", 1'000'000}});
    wire.call("emulator.fault", {{"kind", "remove"}, {"pmu", model}});
    wire.advance(10ms);
    CHECK(wire.read(sampling)["state"] == "error");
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
    TestDaemon daemon({.machine = "thunderx2"});
    Wire wire = daemon.connect();
    wire.set_rate(l3c_hits, 16'000);
    const Handle hits = wire.open(l3c_hits);
    const Handle clock = wire.open("cpu-clock");
    wire.advance(1250ms);  // the last poll was at 1 s
    wire.call("emulator.fault", {{"kind", "suspend"}});
    wire.advance(750ms);

    const Json count = wire.read(hits);
    CHECK(count["state"] == "active");
    CHECK(count["flags"] == Json{"gap"});
    CHECK(count["value"] == 28'000);
    CHECK(count["time_running"] == 1'750'000'000);
    CHECK(count["scaled"] == 32'000);
    CHECK(wire.read(clock)["value"] == 2'000'000'000);
    CHECK_FALSE(wire.read(clock).contains("flags"));

    wire.call("reset", {{"handle", hits}});
    wire.advance(1s);
    CHECK(wire.read(hits)["value"] == 16'000);
    CHECK_FALSE(wire.read(hits).contains("flags"));
}

TEST_CASE("Programming a device again and again after suspends stays within its write limit") {
    TestDaemon daemon({.machine = "thunderx2"});
    Wire wire = daemon.connect();
    Handles events;
    for (int id = 1; id <= 4; ++id)
        events.push_back(wire.open("uncore_l3c_0/event=" + std::to_string(id) + "/"));
    for (int round = 0; round < 100; ++round) {
        wire.call("emulator.fault", {{"kind", "suspend"}});
        wire.advance(10ms);
    }
    wire.advance(1s);
    for (const Json& count : wire.read(events)) CHECK(count["state"] == "active");

    const auto times = wire.inspect("uncore_l3c_0")["write_times"].get<std::vector<std::int64_t>>();
    REQUIRE(times.size() > 32);
    for (std::size_t i = 16; i < times.size(); ++i) REQUIRE(Duration{times[i] - times[i - 16]} > 250ms);
}

TEST_CASE("Sampling goes on after a suspend") {
    TestDaemon daemon({.machine = "generic"});
    Wire wire = daemon.connect();
    wire.set_rate("emu_cpu/event=1/", 1000);
    const Handle event = wire.open("emu_cpu/event=1/", {{"sample_period", 100}});
    wire.advance(200ms);
    wire.call("emulator.fault", {{"kind", "suspend"}});
    wire.advance(300ms);
    CHECK(wire.read(event)["value"] == 500);
    CHECK(wire.notifications.size() == 5);
}

TEST_CASE("A stall that could hide a wrap is flagged") {
    TestDaemon daemon({.machine = "thunderx2"});
    Wire wire = daemon.connect();
    const Handle hits = wire.open(l3c_hits);
    wire.call("emulator.fault", {{"kind", "stall"}, {"ns", 900'000'000}});
    CHECK_FALSE(wire.read(hits).contains("flags"));
    wire.call("emulator.fault", {{"kind", "stall"}, {"ns", 1'100'000'000}});
    CHECK(wire.read(hits)["flags"] == Json{"late_poll"});
    CHECK(wire.read(hits)["time_enabled"] == 2'000'000'000);
}

TEST_CASE("A fault that makes no sense is refused") {
    TestDaemon daemon({.machine = "generic"});
    Wire wire = daemon.connect();
    CHECK(wire.outcome("emulator.fault", {{"kind", "fire"}}) == "EINVAL");
    CHECK(wire.outcome("emulator.fault", {{"kind", "remove"}}) == "EINVAL");
    CHECK(wire.outcome("emulator.fault", {{"kind", "remove"}, {"pmu", "software"}}) == "EINVAL");
    CHECK(wire.outcome("emulator.fault", {{"kind", "remove"}, {"model", "none"}}) == "ENOENT");
    CHECK(wire.outcome("emulator.fault", {{"kind", "suspend"}, {"ns", 5}}) == "EINVAL");
    CHECK(wire.outcome("emulator.fault", {{"kind", "offline"}, {"cpu", 9}}) == "EINVAL");
    CHECK(wire.outcome("emulator.fault", {{"kind", "offline"}, {"cpu", 0}}) == "ok");
    CHECK(wire.outcome("emulator.fault", {{"kind", "offline"}, {"cpu", 1}}) == "EBUSY");
    CHECK(wire.outcome("emulator.run_task", {{"pid", 5}, {"cpu", 0}}) == "ENODEV");
}

}  // namespace
}  // namespace perfcore::testing
