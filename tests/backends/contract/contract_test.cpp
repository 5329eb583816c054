// What every driver owes the core, checked against its model.

#include <random>

#include "base/data/shipped.hpp"
#include "tests/backends/contract/trial.hpp"

namespace perfcore::testing {
namespace {

double seconds_of(Duration time) { return std::chrono::duration<double>(time).count(); }

Duration time_to_count(double events, double per_second) {
    return std::chrono::ceil<std::chrono::seconds>(std::chrono::duration<double>(events / per_second));
}

// At a steady rate, an event must have counted the share of the truth for which it ran, to within the
// rounding at the ends of each slice.
void check_share_of_truth(Trial& trial, Event& event, const std::string& name, std::uint64_t slices) {
    CAPTURE(name);
    const Count count = trial.read(event);
    REQUIRE(count.state != Count::State::error);
    const double rate =
        static_cast<double>(trial.truth(name)) / seconds_of(trial.clock.now().time_since_epoch());
    CHECK(count.total.running > 0ns);
    CHECK(static_cast<double>(count.since_reset().value) ==
          Approx(rate * seconds_of(count.total.running))
              .epsilon(0)
              .margin(static_cast<double>(count.shape.multiplier * (slices + 1))));
}

}  // namespace

TEST_CASE("Every driver keeps the contract") {
    const DriverUnderTest& driver = drivers()[GENERATE(range(std::size_t{0}, drivers().size()))];
    const bool junk = GENERATE(false, true);
    CAPTURE(driver.machine, driver.pmu, driver.config, junk);
    std::optional<Trial> trial;

    SECTION("probing writes nothing") {
        trial.emplace(driver, junk);
        CHECK(trial->inspection().write_times.empty());
    }

    SECTION("every listed event opens, and counts what really happened") {
        trial.emplace(driver, junk);
        for (const std::string& name : trial->listed) {
            CAPTURE(name);
            const std::uint64_t before = trial->truth(name);
            Event& event = trial->count(name);
            trial->clock.advance(1s);
            CHECK(trial->read(event).since_reset().scaled == trial->truth(name) - before);
            trial->close(event);
        }
    }

    SECTION("counts are exact through wraps") {
        trial.emplace(driver, junk);
        const std::string& name = trial->listed.front();
        Event& event = trial->count(name);
        const CounterShape shape = event.shape;
        const double raw_rate =
            shape.bits < 64 ? std::min(static_cast<double>(shape.peak_per_second) / 2, 4e9) : 2e9;
        trial->set_rate(name, raw_rate * shape.multiplier / shape.divisor);

        // A driver that presents 64 bits may have narrower hardware underneath.
        const double three_wraps = std::ldexp(3, static_cast<int>(std::min(shape.bits, 48U)));
        trial->clock.advance(time_to_count(three_wraps, raw_rate));
        const Count count = trial->read(event);
        CHECK(static_cast<double>(count.total.raw) >= three_wraps);
        CHECK(count.since_reset().value == trial->truth(name));
        CHECK_FALSE(count.since_reset().wrapped);
    }

    SECTION("a late poll loses nothing, and one late enough to hide a wrap is flagged") {
        trial.emplace(driver, junk);
        const std::string& name = trial->listed.front();
        trial->set_rate(name, 1.6e7);
        Event& event = trial->count(name);
        const CounterShape shape = event.shape;
        const bool polled = shape.bits < 64;
        const Duration wrap{polled
                                ? static_cast<Duration::rep>(std::ldexp(1e9, static_cast<int>(shape.bits)) /
                                                             static_cast<double>(shape.peak_per_second))
                                : 1'000'000'000};
        const auto stall_for = [&](Duration time) {
            trial->clock.stall(std::chrono::floor<std::chrono::microseconds>(time));
            trial->clock.advance(0ns);
            CHECK(trial->read(event).since_reset().value == trial->truth(name));
            return trial->read(event).since_reset().wrapped;
        };
        CHECK_FALSE(stall_for(wrap * 9 / 10));
        CHECK(stall_for(wrap * 11 / 10) == polled);
    }

    SECTION(
        "after a suspend it counts exactly again, and the lost stretch is flagged and not counted as run") {
        trial.emplace(driver, junk);
        const std::string& name = trial->listed.front();
        Event& event = trial->count(name);
        trial->clock.advance(10ms);
        const Count before = trial->read(event);
        trial->clock.stall(5ms);  // so that no poll reads it meanwhile
        trial->hardware().emulated()->suspend();
        CHECK_FALSE(trial->inspection().counting);
        const std::uint64_t at_resume = trial->truth(name);
        const Count first = trial->read(event);  // which is how the core finds out
        CHECK(first.since_reset().value == before.since_reset().value);
        CHECK(first.since_reset().gap);

        trial->clock.advance(1s);
        const Estimate after = trial->read(event).since_reset();
        CHECK(after.value - before.since_reset().value == trial->truth(name) - at_resume);
        CHECK(after.enabled - after.running == 5ms);
        CHECK_FALSE(after.margin);
    }

    SECTION("counts are true under rotation") {
        const char* policy = GENERATE("mux = 'rotate'", "mux = 'spread'", "counters = 1");
        CAPTURE(policy);
        trial.emplace(driver, junk, policy);
        const auto names = trial->too_many_events();
        std::vector<Event*> events;
        for (const std::string& name : names) events.push_back(&trial->count(name));
        trial->clock.advance(400ms);
        for (std::size_t i = 0; i < names.size(); ++i)
            check_share_of_truth(*trial, *events[i], names[i], 100);
    }

    SECTION("the tightest write limit that it accepts holds under churn, and counts stay true") {
        // What a driver accepts must not depend on what it finds, or a crash could keep the daemon from
        // starting.
        const std::size_t allowed =
            std::max<std::size_t>(Trial(driver, !junk).info().one_turn.count, 1) * GENERATE(1U, 3U);
        trial.emplace(driver, junk, fmt::format("write_limit = {{ writes = {}, per = '20ms' }}", allowed));
        const auto names = trial->too_many_events();
        Event& steady = trial->count(names.front());
        std::vector<Event*> churning(names.size());
        std::mt19937 random(5);
        for (int step = 0; step < 400; ++step) {
            const std::size_t i = random() % names.size();
            if (churning[i] == nullptr) {
                churning[i] = &trial->count(names[i]);
            } else if (random() % 2 == 0) {
                trial->close(*std::exchange(churning[i], nullptr));
            } else {
                REQUIRE(trial->read(*churning[i]).state != Count::State::error);
            }
            trial->clock.advance(std::chrono::microseconds{random() % 8000});
        }
        check_share_of_truth(*trial, steady, names.front(), 400);

        REQUIRE(trial->shut_down());
        const std::vector<Time> writes = trial->inspection().write_times;
        for (std::size_t i = allowed; i < writes.size(); ++i) REQUIRE(writes[i] - writes[i - allowed] > 20ms);
    }

    // However it was used, the device is left stopped, and has seen no access of the wrong width, page or
    // alignment.
    CAPTURE(driver.machine, driver.pmu, driver.config, junk);
    REQUIRE(trial.value().shut_down());
    CHECK_FALSE(trial->inspection().counting);
    CHECK(trial->faults() == 0);
}

TEST_CASE("A device that stops answering puts all of its events in error, with their counts") {
    const DriverUnderTest& driver = drivers()[GENERATE(range(std::size_t{0}, drivers().size()))];
    const char* policy = GENERATE("", "mux = 'off'\nwrite_limit = { writes = 100, per = '1s' }");
    const auto [outage, text] = GENERATE(std::pair(emulator::Outage::Kind::sigbus, "SIGBUS"),
                                         std::pair(emulator::Outage::Kind::all_ones, ""));
    CAPTURE(driver.machine, driver.pmu, driver.config, policy, text);
    Trial trial(driver, false, policy);
    std::vector<Event*> events;
    for (const std::string& name : trial.too_many_events()) events.push_back(&trial.count(name));
    trial.clock.advance(50ms);
    const std::vector<Count> before = trial.core().read(events);

    trial.hardware().find(driver.pmu).model->outage.begin(outage);
    trial.clock.advance(50ms);
    const std::vector<Count> after = trial.core().read(events);
    for (std::size_t i = 0; i < events.size(); ++i) {
        CHECK(after[i].state == Count::State::error);
        CHECK_THAT(after[i].reason, has_text(text));
        CHECK(after[i].total.raw == before[i].total.raw);
        CHECK(after[i].total.running == before[i].total.running);
    }
    CHECK(trial.shut_down());
}

TEST_CASE("Every shipped machine is in the contract suite") {
    for (const std::string& machine : data::shipped_names("machines/")) {
        CAPTURE(machine);
        CHECK(std::ranges::count(shipped_drivers, machine, &DriverUnderTest::machine) > 0);
    }
}

}  // namespace perfcore::testing
