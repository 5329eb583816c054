// Random descriptions, each made from a seed that a failure prints.

#include <csignal>

#include "tests/backends/described/invention.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/described_bench.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

namespace {

/// Stops some of the running events, and starts some others on counters that are then free.
Change random_change(DescribedBench& bench, const Invention& invention, const std::vector<Binding>& running,
                     std::mt19937& random) {
    Change change;
    CounterMask taken;
    for (const Binding binding : running) {
        const bool stays = random() % 2 == 0;
        (stays ? change.kept : change.stops).push_back(binding);
        taken[binding.counter] = stays;
    }
    for (auto n = random() % 3; n > 0; --n) {
        Binding next = bench.bind(invention.events[random() % invention.events.size()].name, 0);
        const CounterMask free = next.event->allowed_counters & ~taken;
        if (free.none()) continue;
        while (!free[next.counter]) next.counter = static_cast<CounterIndex>(random() % 16);
        taken.set(next.counter);
        change.starts.push_back(next);
    }
    return change;
}

}  // namespace

TEST_CASE("On any device a change costs no more than was said, and disturbs no other counter or bit") {
    const unsigned seed = GENERATE(range(0U, 120U));
    const Invention invention(seed);
    CAPTURE(seed, invention.text);
    const bool junk = seed % 2 == 0;
    DescribedBench bench(invention.text, junk);
    bench.probe();
    REQUIRE(bench.writes.empty());
    // Where an enable cannot be read, junk that is not counting may be taken for leftovers too.
    if (!junk || bench.inspection().counting) REQUIRE(bench.instance().has_leftovers() == junk);
    auto before = bench.inspection().registers;

    std::mt19937 random(seed);
    std::vector<Binding> running;
    for (int step = 0; step < 30; ++step) {
        if (step == 20 && seed % 4 == 0) {
            bench.model().power_cycle();
            bench.instance().forget_state();
            running.clear();
            before = bench.inspection().registers;
        }
        const Change change =
            step < 29 ? random_change(bench, invention, running, random) : Change{.stops = running};
        std::vector<std::uint64_t> kept;
        for (const Binding binding : change.kept) kept.push_back(bench.raw(binding));
        const Writes cost = bench.instance().cost(change);
        REQUIRE(bench.apply(change).size() <= cost.count);
        if (change.starts.size() <= 1 && change.stops.size() <= 1)
            REQUIRE(cost <= bench.pmu().info().one_turn);
        for (std::size_t i = 0; i < kept.size(); ++i) REQUIRE(bench.raw(change.kept[i]) == kept[i]);

        running = change.kept;
        running.insert(running.end(), change.starts.begin(), change.starts.end());
        for (const Binding binding : running) {
            const std::uint64_t baseline = bench.raw(binding);
            bench.clock.advance(7ms);
            bench.writes.clear();
            REQUIRE(bench.raw(binding) != baseline);
            REQUIRE(bench.writes.size() <= bench.instance().read_cost().count);
        }
    }

    while (bench.instance().has_leftovers()) {
        bench.writes.clear();
        bench.instance().clear_one_leftover();
        REQUIRE(bench.writes.size() <= 1);
    }
    const emulator::Inspection after = bench.inspection();
    CHECK_FALSE(after.counting);
    CHECK(bench.model().faults() == 0);
    for (const auto& [offset, bits] : invention.described_bits) {
        if (before.contains(offset))
            CHECK((after.registers.at(offset) & ~bits) == (before.at(offset) & ~bits));
    }
}

TEST_CASE("On any device the daemon's counts are true under rotation, churn and the tightest write limit") {
    const unsigned seed = GENERATE(range(1000U, 1040U));
    const Invention invention(seed);
    const bool limited = seed % 2 == 0;
    CAPTURE(seed, invention.text);
    DescribedBench bench(invention.text);
    bench.probe();
    const std::size_t allowed = std::max<std::size_t>(1, bench.pmu().info().one_turn.count);

    const Scratch folder;
    Connected rig(
        {"generic",
         fmt::format("emulator.junk = {}\n{}[[policy]]\npmu = 'dut'\nmux = 'rotate'\nshare = false\n"
                     "mux_interval = '20ms'\nwrite_limit = {}\n",
                     seed % 4 < 2, described_device("dut", folder.write("dut.toml", invention.text)),
                     limited ? fmt::format("{{ writes = {}, per = '10ms' }}", allowed) : "false")});
    const auto spelling = [](const Invention::Event& event) { return fmt::format("dut/{}/", event.name); };
    Handles handles;
    for (const Invention::Event& event : invention.events) {
        rig.set_rate(spelling(event), static_cast<double>(event.per_second));
        handles.push_back(rig.open(spelling(event)));
    }
    std::mt19937 random(seed);
    for (int step = 0; step < 10; ++step) {
        const Handle visitor = rig.open(spelling(invention.events[random() % handles.size()]));
        rig.advance(std::chrono::milliseconds{random() % 200});
        rig.close(visitor);
    }
    rig.advance(1s);

    // Under a limit a slice can end between two milliseconds, and so be rounded by one event.
    const double slices = limited ? rig.stats("dut")["adds"].get<double>() : 0;
    const Json counts = rig.read(handles);
    for (std::size_t i = 0; i < handles.size(); ++i) {
        CAPTURE(invention.events[i].name, counts[i].dump());
        const auto running = counts[i]["time_running"].get<std::uint64_t>();
        const Uint128 expected = Uint128{running} * invention.events[i].per_second / 1'000'000'000;
        CHECK(running > 0);
        CHECK(counts[i]["state"] != "error");
        CHECK(std::abs(counts[i]["value"].get<double>() - static_cast<double>(expected)) <= slices);
    }
    const Json inspection = rig.inspect("dut");
    CHECK(inspection["faults"] == 0);
    const auto times = inspection["write_times"].get<std::vector<std::int64_t>>();
    for (std::size_t i = allowed; limited && i < times.size(); ++i)
        REQUIRE(times[i] - times[i - allowed] > 10'000'000);
    CHECK(rig.stop(SIGTERM) == 0);
}

}  // namespace perfcore::testing
