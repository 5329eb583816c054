#include "tests/support/catch.hpp"
#include "tests/support/power_rig.hpp"

namespace perfcore::testing {
namespace {

std::vector<Json> samples_of(const PowerRig& rig, Handle handle) {
    std::vector<Json> samples;
    for (const Json& message : rig.notifications) {
        if (message["method"] == "sample" && message["params"]["handle"] == handle)
            samples.push_back(message["params"]);
    }
    return samples;
}

}  // namespace

TEST_CASE("on a CPU that idles 70% of the time, cycles without idle are 30% of cycles") {
    PowerRig rig(GENERATE("power8", "power9", "power10"));
    const Handle all = rig.open("cpu/cpu-cycles/");
    const Handle busy = rig.open("cpu/cpu-cycles/I", {{"leader", all}});
    for (int second = 0; second < 5; ++second) {
        rig.run(0);
        rig.advance(700ms);
        rig.run(7);
        rig.advance(300ms);
    }
    CHECK(rig.value(all) == 17'500'000'000);
    CHECK(rig.value(busy) == 5'250'000'000);
    CHECK(rig.truth("cpu/cpu-cycles/I") == 5'250'000'000);
}

TEST_CASE("run cycles stop in idle, except on POWER10's fixed counter") {
    const std::string machine = GENERATE("power8", "power9", "power10");
    PowerRig rig(machine);
    rig.set_rate("cycles", 1e9);
    const Handle fixed = rig.open("r600f4");
    const Handle programmable = rig.open("r200f4");
    rig.advance(7ms);
    rig.run(7);
    rig.advance(3ms);
    CHECK(rig.value(fixed) == (machine == "power10" ? 10'000'000 : 3'000'000));
    CHECK(rig.value(fixed) == rig.truth("r600f4"));
    CHECK(rig.value(programmable) == 3'000'000);
}

TEST_CASE("each member of a group has its own excludes, and on bare metal the kernel is the hypervisor") {
    const bool bare_metal = GENERATE(false, true);
    PowerRig rig(PowerVariant{.bare_metal = bare_metal});
    rig.set_rate("cycles", 1e9);
    const Handle user = rig.open("cycles:u");
    const Handle kernel = rig.open("cycles:k", {{"leader", user}});
    const Handle hv = rig.open("cycles:h", {{"leader", user}});
    for (const auto& [mode, time] : {std::pair{"user", 1us}, {"kernel", 20us}, {"hv", 300us}}) {
        rig.run(7, mode);
        rig.advance(time);
    }
    CHECK(rig.value(user) == 1'000);
    CHECK(rig.value(kernel) == (bare_metal ? 320'000 : 20'000));
    CHECK(rig.value(hv) == (bare_metal ? 0 : 300'000));
    CHECK(rig.value(kernel) == rig.truth("cycles:k"));
    CHECK(rig.value(hv) == rig.truth("cycles:h"));
}

TEST_CASE("an event keeps its count when it moves to another counter or another code") {
    const auto [moving, newcomer] = GENERATE(table<std::string, std::string>({
        {"cpu/config=0x4080/", "r100f8"},
        {"cpu/config=0x1e054/", "r10068"},
        {"cpu/config=0x10134/", "r10068"},
        {"cpu/config=0x2013c/", "r200fd"},
    }));
    PowerRig rig("power8");
    rig.set_rate(moving, 1e9);
    const Handle handle = rig.open(moving);
    const unsigned before = rig.pmc_of(moving);
    rig.advance(1ms);
    rig.open(newcomer);
    rig.advance(1ms);
    CHECK(rig.pmc_of(moving) != before);
    CHECK(rig.value(handle) == 2'000'000);
}

TEST_CASE("another group's event takes its alternative and leaves a running event where it is") {
    PowerRig rig("power8");
    rig.open("r4080");
    rig.open("r1e054");
    CHECK(rig.pmc_of("0x4080") == 1);
    CHECK(rig.pmc_of("0x1e054") == 4);
}

TEST_CASE("a selector means different things on different counters") {
    PowerRig rig("power9");
    rig.set_rate("r100fc", 5000);
    rig.set_rate("r400fc", 7);
    const Handle loads = rig.open("L1-dcache-loads");
    const Handle misses = rig.open("iTLB-load-misses");
    rig.advance(1s);
    CHECK(rig.value(loads) == 5000);
    CHECK(rig.value(misses) == 7);
}

TEST_CASE("a task's events follow it from CPU to CPU") {
    PowerRig rig(GENERATE("power8", "power10"));
    rig.set_rate("instructions", 4e9);
    rig.run(7, -1);
    const Handle handle = rig.open("instructions:u", {{"pid", 7}});
    for (const int cpu : {0, 1, -1, 0}) {
        rig.run(7, cpu);
        rig.advance(1s);
    }
    CHECK(rig.value(handle) == 9'000'000'000);
}

TEST_CASE("the unused one of PMC5 and PMC6 overflows without stopping the other") {
    PowerRig rig("power10");
    rig.set_rate("cycles", 1000);
    const Handle cycles = rig.open("cycles");
    rig.advance(10s);
    CHECK(rig.value(cycles) == 10'000);
    CHECK(rig.peek(spr::pmc(5)) < 0x8000'0000);
}

TEST_CASE("N periods give N samples, while other events come and go") {
    PowerRig rig(GENERATE("power9", "power10"));
    const std::uint64_t period = GENERATE(1'000'003ULL, 0x8000'0000ULL, 5'000'000'001ULL);
    rig.set_rate("cycles", 1e9);
    const Handle sampler = rig.open("cycles", {{"sample_period", period}});
    const Handle bystander = rig.open("instructions");
    for (int n = 0; n < 10; ++n) {
        rig.advance(Duration{period / 2});
        const Handle visitor = rig.open(n % 2 == 0 ? "branch-misses" : "cache-references");
        rig.advance(Duration{period - (period / 2)});
        rig.close(visitor);
    }
    CHECK(rig.value(sampler) == 10 * period);
    CHECK(rig.value(bystander) == rig.truth("instructions"));
    const auto samples = samples_of(rig, sampler);
    REQUIRE(samples.size() == 10);
    for (std::size_t n = 0; n < samples.size(); ++n)
        CHECK(samples[n]["timestamp"].get<std::uint64_t>() == (n + 1) * period);
}

TEST_CASE("without an interrupt nothing freezes, counters are polled and sampling is refused") {
    PowerRig rig(PowerVariant{.interrupt = false, .junk = GENERATE(false, true)});
    rig.set_rate("cycles", 4e9);
    const Handle cycles = rig.open("cycles");
    const Json writes = rig.stats("cpu")["writes"];
    rig.advance(10s);
    CHECK(rig.peek(spr::mmcr0) == 0x10);
    CHECK(rig.value(cycles) == 40'000'000'000);
    CHECK(rig.stats("cpu")["writes"].get<int>() == writes.get<int>());
    CHECK(rig.outcome("open", {{"event", "cycles"}, {"sample_period", 1000}}) == "EOPNOTSUPP");
}

TEST_CASE("under the smallest write limit, a sampler never leaves the counters frozen") {
    PowerRig rig("power10", "[[policy]]\npmu = 'cpu'\nwrite_limit = { writes = 26, per = '1s' }\n");
    rig.set_rate("cycles", 1e9);
    const Handle sampler = rig.open("cycles", {{"sample_period", 10'000'000}});
    rig.advance(5s);
    const Json count = rig.read(sampler);
    CHECK(count["value"].get<std::int64_t>() == count["time_running"].get<std::int64_t>());
    CHECK(count["time_running"].get<std::int64_t>() == 5'000'000'000);
    CHECK(samples_of(rig, sampler).size() == count["value"].get<std::size_t>() / 10'000'000);
    CHECK(samples_of(rig, sampler).size() > 10);
}

TEST_CASE("when the write limit cannot pay for a counter's wrap, time spent frozen is not running time") {
    PowerRig rig("power10", "[[policy]]\npmu = 'cpu'\nwrite_limit = { writes = 26, per = '1min' }\n");
    rig.set_rate("cycles", 4e9);
    const Handle cycles = rig.open("cycles");
    rig.advance(50s);
    const Json count = rig.read(cycles);
    const auto running = count["time_running"].get<double>();
    CHECK(count["value"].get<double>() == Approx(4 * running));
    CHECK((running > 0.5e9 && running < 25e9));
}

TEST_CASE("the PMU boots, stops and wakes with the values that Linux boots with") {
    const auto [machine, mmcr0, mmcra] = GENERATE(table<std::string, std::uint64_t, std::uint64_t>({
        {"power8", 0x8000'0000, 0},
        {"power9", 0x8000'0000, 0},
        {"power10", 0x8000'0200, 0x20'0000'0000},
    }));
    PowerRig rig(machine);
    const std::pair idle{mmcr0, mmcra};
    const auto registers = [&] { return std::pair{rig.peek(spr::mmcr0), rig.peek(spr::mmcra)}; };
    CHECK(registers() == idle);
    const Handle handle = rig.open("cycles");
    CHECK(registers() != idle);
    rig.close(handle);
    CHECK(registers() == idle);
    rig.call("emulator.fault", {{"kind", "suspend"}});
    CHECK(registers() == idle);
}

TEST_CASE("a POWER9 L2 event stops counting when it loses its partner on PMC4") {
    PowerRig rig("power9");
    const Handle anchor = rig.open("r46880");
    const Handle stranded = rig.open("r16880", {{"leader", anchor}});
    rig.advance(10ms);
    rig.close(anchor);
    const std::uint64_t counted = rig.value(stranded);
    rig.advance(10ms);
    CHECK(counted > 0);
    CHECK(rig.value(stranded) == counted);
    CHECK_THAT(rig.read(stranded)["reason"], has_text("names PMC4"));
    CHECK(rig.read(stranded)["time_running"].get<int>() == 10'000'000);
    CHECK(rig.peek(spr::mmcr0) == 0x8000'0000);
}

}  // namespace perfcore::testing
