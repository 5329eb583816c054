#include <map>

#include "tests/support/catch.hpp"
#include "tests/support/cpu_rig.hpp"

namespace perfcore::testing {
namespace {

using Numbers = std::vector<std::int64_t>;

Numbers each(const std::vector<Json>& messages, const char* key) {
    Numbers numbers;
    for (const Json& message : messages) numbers.push_back(message.at(key));
    return numbers;
}

Numbers sample_times(CpuRig& rig) { return each(rig.take("sample"), "timestamp"); }

std::int64_t lost_to(const std::string& cause, CpuRig& rig) {
    std::int64_t samples = 0;
    for (const Json& loss : rig.take("lost")) {
        CHECK(loss["cause"].get<std::string>() == cause);
        samples += loss["samples"].get<std::int64_t>();
    }
    return samples;
}

constexpr const char* four_samples_a_tick = "[daemon]\nmax_sample_rate = 1000\n";

}  // namespace

TEST_CASE("a sample has the time, CPU, task and group values of the instant that its period ends") {
    CpuRig rig;
    rig.set_rate("cycles", 2e9);
    const Handle leader = rig.open("cycles", {{"cpu", 1}});
    const Handle sampler = rig.open(GENERATE("instructions", "cpu-clock"),
                                    {{"cpu", 1}, {"leader", leader}, {"sample_period", ms}});
    rig.advance(1500us);
    rig.run(7, 1);
    rig.advance(1500us);

    const auto samples = rig.take("sample");
    CHECK(each(samples, "timestamp") == Numbers{1 * ms, 2 * ms, 3 * ms});
    CHECK(each(samples, "pid") == Numbers{0, 7, 7});
    CHECK(each(samples, "cpu") == Numbers(3, 1));
    CHECK(each(samples, "period") == Numbers(3, ms));
    CHECK(each(samples, "handle") == Numbers(3, sampler));
    for (const Json& sample : samples) {
        const std::int64_t time = sample["timestamp"];
        CHECK(Totals::of(sample["counts"][0]) == Totals{2 * time, time, time});
        CHECK(Totals::of(sample["counts"][1]) == Totals::unbroken(time));
    }
}

TEST_CASE("N periods give N samples, each on its boundary, across rotations and task switches") {
    CpuRig rig(cpu_policy(GENERATE("mux = 'rotate'", "mux = 'spread'")));
    const std::int64_t period = GENERATE(Catch::Generators::as<std::int64_t>{}, 333'331, ms, 9 * ms + 1);
    rig.sleep(7);
    const Handle leader = rig.open("instructions", {{"pid", 7}, {"sample_period", period}});
    const Handle clock = rig.open("task-clock", {{"pid", 7}, {"leader", leader}, {"sample_period", period}});
    rig.crowd(10, {{"pid", 7}});

    std::map<Handle, std::int64_t> seen;
    for (int turn = 0; turn < 30; ++turn) {
        const int cpu = turn / 3 % 2;
        rig.run(7, cpu);
        rig.advance(5ms);
        rig.run(8, cpu);
        rig.advance(1300us);
        for (const Json& sample : rig.take("sample")) {
            const std::int64_t boundary = ++seen[sample["handle"]] * period;
            CHECK(each({sample["counts"][0], sample["counts"][1]}, "value") == Numbers(2, boundary));
            CHECK(sample["cpu"].get<int>() == cpu);
            CHECK(sample["pid"].get<int>() == 7);
        }
    }
    const Totals totals = rig.totals(leader);
    CHECK(totals.running < totals.enabled);
    CHECK(seen[leader] > 0);
    CHECK(seen[leader] == totals.value / period);
    CHECK(seen[clock] == seen[leader]);
    CHECK(rig.take("lost").empty());
}

TEST_CASE("the part of a period survives a sleep, a disable, a reset and a change of rate") {
    CpuRig rig;
    rig.run(7, 0);
    const Handle event = rig.open("instructions", {{"pid", 7}, {"sample_period", 10 * ms}});
    rig.advance(2ms);
    rig.sleep(7);
    rig.advance(100ms);
    rig.run(7, 1);
    rig.advance(2ms);
    rig.control("disable", event);
    rig.advance(100ms);
    rig.control("enable", event);
    rig.control("reset", event);
    rig.set_rate("instructions", 2e9);
    rig.advance(4ms);
    CHECK(sample_times(rig) == Numbers{207 * ms});
}

TEST_CASE("a sampler counts periods only in the modes that it does not exclude") {
    CpuRig rig;
    rig.open("instructions:u", {{"sample_period", ms}});
    rig.advance(10ms);
    rig.run(7, 0, "user");
    rig.advance(2ms);
    CHECK(sample_times(rig) == Numbers{11 * ms, 12 * ms});
}

TEST_CASE("set_period starts a new period at once, longer or shorter") {
    CpuRig rig;
    const Handle event = rig.open(GENERATE("instructions", "cpu-clock"), {{"sample_period", 4 * ms}});
    rig.advance(3ms);
    rig.call("set_period", {{"handle", event}, {"sample_period", 10 * ms}});
    rig.advance(12ms);
    rig.call("set_period", {{"handle", event}, {"sample_period", ms}});
    rig.advance(2ms);
    const auto samples = rig.take("sample");
    CHECK(each(samples, "timestamp") == Numbers{13 * ms, 16 * ms, 17 * ms});
    CHECK(each(samples, "period") == Numbers{10 * ms, ms, ms});
}

TEST_CASE("refresh enables for so many overflows, adds up, and stops the group on the last") {
    CpuRig rig;
    const Handle event = rig.open("instructions", {{"sample_period", ms}, {"disabled", true}});
    const Handle member = rig.open("cpu-clock", {{"leader", event}});
    rig.call("refresh", {{"handle", event}, {"overflows", 1}});
    rig.call("refresh", {{"handle", event}, {"overflows", 2}});
    rig.advance(10ms);
    const auto samples = rig.take("sample");
    REQUIRE(samples.size() == 3);
    for (std::size_t i = 0; i < 3; ++i) CHECK(samples[i]["last"].get<bool>() == (i == 2));
    CHECK(rig.state(event) == "off");
    CHECK(rig.totals(event) == Totals::unbroken(3 * ms));
    CHECK(rig.totals(member) == Totals::unbroken(3 * ms));

    rig.call("refresh", {{"handle", event}, {"overflows", 1}});
    rig.advance(10ms);
    CHECK(sample_times(rig) == Numbers{11 * ms});
}

TEST_CASE("a period may be longer than the counter is wide") {
    CpuRig rig;
    const std::int64_t period = GENERATE(std::int64_t{1} << 32, (std::int64_t{3} << 32) + 5);
    rig.open("instructions", {{"sample_period", period}});
    rig.open("cycles", {{"sample_period", std::numeric_limits<std::int64_t>::max()}});
    rig.advance(Duration{(3 * period) - 1});
    CHECK(sample_times(rig) == Numbers{period, 2 * period});
}

TEST_CASE("throttling drops samples and counts them, and the event's count stays exact") {
    CpuRig rig(four_samples_a_tick);
    const Handle event = rig.open(GENERATE("instructions", "cpu-clock"), {{"sample_period", 1000}});
    rig.advance(39ms);
    CHECK(rig.totals(event) == Totals::unbroken(39 * ms));
    rig.control("disable", event);
    rig.advance(4ms);
    CHECK(rig.take("sample").size() == 40);
    CHECK(lost_to("throttled", rig) == 39'000 - 40);
}

TEST_CASE("a sampler that ends while it is throttled still accounts for every period") {
    CpuRig rig(four_samples_a_tick);
    rig.run(7, 0);
    Json options{{"pid", 7}, {"inherit", true}, {"sample_period", 1000}};
    if (GENERATE(false, true)) options["leader"] = rig.open("cycles", {{"pid", 7}, {"inherit", true}});
    const Handle event = rig.open("instructions", options);
    rig.fork(7, 8);
    rig.run(8, 1);
    rig.advance(1ms);
    rig.exit(8);
    rig.advance(1ms);
    rig.close(event);
    CHECK(rig.take("sample").size() == 8);
    CHECK(lost_to("throttled", rig) == 3000 - 8);
}

TEST_CASE("a write limit delays samples and loses none, whatever request finds them overdue") {
    CpuRig rig(cpu_policy("write_limit = { writes = 4, per = '1s' }"));
    const Handle event = rig.open("instructions", {{"sample_period", ms}});
    rig.advance(20ms);
    const std::size_t on_time = rig.take("sample").size();
    REQUIRE(on_time < 20);

    const std::string request = GENERATE("read", "open", "disable", "close");
    CAPTURE(request);
    if (request == "read") rig.read(event);
    if (request == "open") rig.open("cpu-clock", {{"leader", event}});
    if (request == "disable") rig.control("disable", event);
    if (request == "close") rig.close(event);
    CHECK(on_time + rig.take("sample").size() == 20);
}

TEST_CASE("a slow reader is told exactly how many samples it missed") {
    CpuRig rig("[daemon]\nmax_queued_bytes = 4096\n");
    const Handle event = rig.open("instructions", {{"sample_period", 20'000}});
    rig.connect().advance(1s);  // while this connection reads nothing

    std::int64_t sent = 0;
    std::int64_t lost = 0;
    wait_until(
        [&] {
            rig.call("hello");
            sent += std::ssize(rig.take("sample"));
            lost += lost_to("slow_reader", rig);
            return lost > 0;
        },
        "the report of lost samples");
    CHECK(sent > 0);
    CHECK(sent + lost == 50'000);
    CHECK(rig.totals(event) == Totals::unbroken(1000 * ms));
}

TEST_CASE("each child of an inherited sampler has periods of its own, and reports to the parent's handle") {
    CpuRig rig;
    rig.run(7, 0);
    const Handle event = rig.open("instructions", {{"pid", 7}, {"inherit", true}, {"sample_period", 2 * ms}});
    rig.advance(1ms);
    rig.fork(7, 8);
    rig.run(8, 1);
    rig.advance(4ms);
    const auto samples = rig.take("sample");
    CHECK(each(samples, "timestamp") == Numbers{2 * ms, 3 * ms, 4 * ms, 5 * ms});
    CHECK(each(samples, "pid") == Numbers{7, 8, 7, 8});
    CHECK(each(samples, "cpu") == Numbers{0, 1, 0, 1});
    CHECK(each(samples, "handle") == Numbers(4, event));
}

TEST_CASE("set_period leaves living children alone, and holds for all that are forked later") {
    CpuRig rig;
    rig.sleep(7);
    const Handle event = rig.open("instructions", {{"pid", 7}, {"inherit", true}, {"sample_period", 2 * ms}});
    rig.fork(7, 8);
    rig.call("set_period", {{"handle", event}, {"sample_period", 3 * ms}});
    rig.fork(8, 9);
    rig.run(8, 0);
    rig.run(9, 1);
    rig.advance(4ms);
    CHECK(each(rig.take("sample"), "pid") == Numbers{8, 9, 8});
}

TEST_CASE("sampling requests that make no sense are refused") {
    CpuRig rig;
    rig.run(7, 0);
    const std::uint64_t too_long = std::uint64_t{1} << 63;
    const Handle counter = rig.open("instructions");
    const Handle sampler = rig.open("emu_cpu/instructions,period=1000000/");
    const Handle inherited = rig.open("instructions", {{"pid", 7}, {"inherit", true}, {"sample_period", ms}});

    CHECK(rig.outcome("open", {{"event", "instructions"}, {"sample_period", too_long}}) == "EINVAL");
    CHECK(rig.outcome("open", {{"event", "emu_cpu/instructions,period=5/"}, {"sample_period", 6}}) ==
          "EINVAL");
    CHECK(rig.outcome("set_period", {{"handle", counter}, {"sample_period", 5}}) == "EINVAL");
    CHECK(rig.outcome("set_period", {{"handle", sampler}, {"sample_period", 0}}) == "EINVAL");
    CHECK(rig.outcome("set_period", {{"handle", sampler}, {"sample_period", too_long}}) == "EINVAL");
    CHECK(rig.outcome("refresh", {{"handle", counter}, {"overflows", 1}}) == "EINVAL");
    CHECK(rig.outcome("refresh", {{"handle", inherited}, {"overflows", 1}}) == "EINVAL");
    CHECK(rig.outcome("refresh", {{"handle", sampler}, {"overflows", 0}}) == "EINVAL");
    CHECK(rig.outcome("refresh", {{"handle", 99}, {"overflows", 1}}) == "EBADF");

    rig.close(inherited);
    rig.advance(2ms);
    CHECK(sample_times(rig) == Numbers{ms, 2 * ms});
}

TEST_CASE("a PMU with no overflow interrupt refuses to sample") {
    const TestDaemon daemon({.machine = "thunderx2"});
    CHECK(daemon.connect().outcome("open", {{"event", "uncore_dmc_0/cnt_cycles/"}, {"sample_period", ms}}) ==
          "EINVAL");
}

}  // namespace perfcore::testing
