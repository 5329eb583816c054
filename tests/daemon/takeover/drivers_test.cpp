// Takeovers of events on our own drivers, whose counters the new daemon programs afresh.

#include <csignal>

#include "tests/support/cpu_rig.hpp"
#include "tests/support/fake_device_files.hpp"
#include "tests/support/policy_subjects.hpp"

namespace perfcore::testing {
namespace {

std::string l3c_event(int number) { return fmt::format("uncore_l3c_0/event={}/", number); }

std::vector<Time> write_times(Wire& wire, const std::string& pmu) {
    std::vector<Time> times;
    const Json inspection = wire.inspect(pmu);
    for (const std::int64_t ns : inspection["write_times"]) times.emplace_back(Duration{ns});
    return times;
}

}  // namespace

TEST_CASE_METHOD(CpuRig, "A subscriber's intervals, a reset and a sampler's period go on") {
    const Handle event = open("instructions");
    const Handle sampler = open("instructions", {{"sample_period", 7 * ms}, {"disabled", true}});
    call("refresh", {{"handle", sampler}, {"overflows", 3}});
    call("subscribe", {{"handles", {event}}, {"interval", 4 * ms}});
    for (int i = 0; i < 10; ++i) {
        advance(3ms);
        if (i == 4) control("reset", event);
        take_over();
    }
    CHECK(totals(event) == Totals{15 * ms, 30 * ms, 30 * ms});

    const auto readings = take("reading");
    REQUIRE(readings.size() == 7);
    for (std::int64_t due = 0; const Json& reading : readings) {
        CHECK(reading["timestamp"] == (due += 4 * ms));
        CHECK(reading["missed"] == 0);
        CHECK(Totals::of(reading["counts"][0]["interval"]) == Totals::unbroken(4 * ms));
    }
    const auto samples = take("sample");
    REQUIRE(samples.size() == 3);
    CHECK(samples.back()["timestamp"] == 21 * ms);
    CHECK(samples.back()["last"] == true);
}

TEST_CASE_METHOD(CpuRig, "An emulated machine keeps its tasks, cgroups, offline CPUs and truth") {
    run(1, 0);
    call("emulator.cgroup", {{"cgroup", "/a"}, {"pid", 1}});
    call("emulator.cgroup", {{"cgroup", "/gone"}});
    const Handle in_cgroup = open("instructions", {{"cgroup", "/a"}, {"cpu", 0}});
    const Handle ended = open("instructions", {{"cgroup", "/gone"}, {"cpu", 0}});
    const Handle offline = open("instructions", {{"cpu", 1}});
    advance(1ms);
    set_rate("instructions", 2e9);
    call("emulator.remove_cgroup", {{"cgroup", "/gone"}});
    call("emulator.fault", {{"kind", "offline"}, {"cpu", 1}});
    take_over();
    advance(1ms);
    sleep(1);
    take_over();
    advance(1ms);

    CHECK(totals(in_cgroup) == Totals{3 * ms, 2 * ms, 2 * ms});
    CHECK(read(ended)["reason"] == "Its cgroup has been removed.");
    CHECK(truth("instructions", 0) == 5 * ms);
    CHECK(state(offline) == "error");
    call("emulator.fault", {{"kind", "online"}, {"cpu", 1}});
    control("enable", offline);
    advance(1ms);
    CHECK(totals(offline) == Totals{3 * ms, 2 * ms, 2 * ms});
}

TEST_CASE("A task is still counted after another's CPU has gone from the emulated machine") {
    CpuRig rig;
    rig.run(1, 1);
    rig.run(2, 0);
    const Handle event = rig.open("instructions", {{"pid", 2}});
    rig.advance(1ms);
    rig.take_over("[emulator]\nsockets = ['0']\n");
    rig.advance(1ms);
    CHECK(rig.totals(event) == Totals::unbroken(2 * ms));
}

TEST_CASE("No window of the write limit is exceeded, and the budget is neither refilled nor spent") {
    const std::string budget = GENERATE("", "budget = 'one'\n");
    Connected rig(
        {.machine = "thunderx2", .config = "[[policy]]\npmu = 'uncore_l3c*'\nmux = 'rotate'\n" + budget});
    Handles events;
    for (int number = 1; number <= 6; ++number) {
        rig.set_rate(l3c_event(number), number * 16e6);
        events.push_back(rig.open(l3c_event(number)));
    }
    rig.advance(1ms);
    const std::size_t before = write_times(rig, "uncore_l3c_0").size();
    rig.take_over();
    const Json pmus = rig.call("status")["pmus"];
    const Json& block = *std::ranges::find(pmus, "uncore_l3c_0", [](const Json& pmu) { return pmu["name"]; });
    CHECK(write_times(rig, "uncore_l3c_0").size() > before);
    CHECK(block["instances"][0]["budget"][0]["used"] == write_times(rig, "uncore_l3c_0").size());

    for (int i = 0; i < 40; ++i) {
        rig.advance(i % 8 == 0 ? 1s : 3ms);
        rig.take_over();
    }
    require_within(shipped_limit, write_times(rig, "uncore_l3c_0"));
    for (int number = 1; const Json& count : rig.read(events))
        CHECK(count["scaled"].get<double>() == Approx(rig.truth(l3c_event(number++))).epsilon(0.001));
}

TEST_CASE("With multiplexing off, a group keeps its counters from an earlier one that waits") {
    CpuRig rig(cpu_policy("mux = 'off'\ncounters = 2"));
    const Handle first = rig.open(raw_event(1));
    const Handle pair = rig.open(raw_event(2), {{"disabled", true}});
    rig.open(raw_event(3), {{"leader", pair}});
    rig.control("enable", pair);
    const Handle last = rig.open(raw_event(4), {{"disabled", true}});
    rig.control("enable", last);
    rig.close(first);
    const std::string before = rig.state(last) + rig.state(pair);
    rig.take_over();
    CHECK(rig.state(last) + rig.state(pair) == before);
    CHECK(before == "activeinactive");
}

TEST_CASE("A new policy acts as a reload, and a group whose PMU has gone keeps its count") {
    const std::string device =
        "[emulator.models]\nextra = { type = 'thunderx2_dmc' }\n"
        "[[device]]\ndriver = 'thunderx2'\nblock = 'dmc'\nsocket = 0\nbus = { type = 'emulator', model = "
        "'extra' }\n";
    CpuRig rig;
    const Handles crowd = rig.crowd(4);
    rig.take_over(device + cpu_policy("counters = 2"));
    const Handle leader = rig.open("uncore_dmc_0/read_txns/");
    const Handle clock = rig.open("cpu-clock", {{"leader", leader}});
    rig.advance(16ms);
    const Json before = rig.read(leader);

    rig.take_over("");
    rig.advance(8ms);
    for (const Handle event : crowd) CHECK(rig.totals(event).running == 16 * ms);
    const Json group = rig.call("read", {{"handles", {clock}}, {"group", true}})["counts"];
    REQUIRE(group.size() == 2);
    CHECK(Totals::of(group[0]) == Totals::of(before));
    CHECK(Totals::of(group[1]) == Totals::unbroken(16 * ms));
    CHECK(group[1]["state"] == "error");
    CHECK_THAT(group[1]["reason"].get<std::string>(), has_text("has no PMU uncore_dmc_0"));
    CHECK(rig.outcome("close", {{"handle", leader}}) == "ok");
}

TEST_CASE("On the real clock the pause is enabled and not running, and the estimate stays right") {
    Connected rig({.machine = "generic", .manual_clock = false});
    rig.set_rate("instructions", 1e8);
    const Handle event = rig.open("instructions");
    for (int i = 0; i < 5; ++i) rig.take_over();
    Json count;
    wait_until([&] { return !(count = rig.read(event))["margin"].is_null(); },
               "the pauses to be a small part");
    const auto [value, enabled, running] = Totals::of(count);
    CHECK(running < enabled);
    CHECK(count["scaled"].get<double>() == Approx(0.1 * static_cast<double>(enabled)).epsilon(0.02));
    CHECK(count["margin"].get<double>() ==
          Approx(0.1 * static_cast<double>(enabled - running)).epsilon(0.05));
}

TEST_CASE("A real device passes to the successor as it runs, or is stopped if that does not want it") {
    const Scratch folder;
    const auto registers = folder.write("l3c0", std::string(0x1000, '\0'));
    const std::string device = l3c_on(fmt::format("type = 'file', path = '{}'", registers.native()));
    Connected rig({.config = device});
    const Handle event = rig.open("uncore_l3c_0/read_request/");
    const auto count_to = [&](std::uint32_t raw) {
        wait_until([&] { return rig.read(event)["state"] == "active"; }, "the event to start");
        poke(registers, l3c_count, raw);
    };
    count_to(100);
    rig.take_over();
    CHECK_THAT(rig.log(), !has_text("left counters running"));
    count_to(150);
    constexpr int counted = 150 * 16;  // the driver scales one tile up to all
    CHECK(rig.value(event) == counted);

    const Words another{"--config", folder.write("other.toml", device), "--socket", folder.root() / "sock"};
    CHECK_THAT(run_perfcored(another).err,
               has_text(fmt::format("another perfcored (process {})", rig.pid())));
    CHECK(peek(registers, l3c_control) != 0);
    rig.take_over("");
    CHECK(peek(registers, l3c_control) == 0);
    CHECK(rig.value(event) == counted);
}

}  // namespace perfcore::testing
