// Somebody else writes to a device. The tests know no register by name, and try every one that the model has.

#include <random>

#include "tests/backends/contract/trial.hpp"

namespace perfcore::testing {
namespace {

// Returns whether the write was noticed.
bool check_foreign_write(Trial& trial, std::uint32_t address, bool zero, Duration notice_within) {
    const std::string& name = trial.listed.front();
    std::uint64_t truth_before = trial.truth(name);
    Event& event = trial.count(name);
    if (trial.read(event).state == Count::State::error) {  // from the write before, while nothing ran
        trial.core().enable(event, Reach::event);
    }
    trial.clock.advance(1s);
    const std::uint64_t earlier = trial.inspection().registers.at(address);
    trial.clock.advance(3ms);
    const std::uint64_t old = trial.inspection().registers.at(address);
    if (trial.instance().read_cost() > Writes{}) trial.read(event);

    // A small step forwards could be the counter's own, and cannot be told from one.
    const std::uint64_t value = zero || old != earlier ? 0 : ~old;
    CAPTURE(fmt::format("{:#x} from {:#x} to {:#x}", address, old, value));
    trial.poke(address, value);
    trial.clock.advance(notice_within);

    Count count = trial.read(event);
    CAPTURE(count.reason);
    const bool noticed = count.state == Count::State::error;
    if (noticed) {
        CHECK_THAT(count.reason, has_text(" at 0x"));
        CHECK(count.since_reset().value <= trial.truth(name) - truth_before);
        CHECK(count.since_reset().gap);

        trial.core().enable(event, Reach::event);
        trial.core().reset(event, Reach::event);
        truth_before = trial.truth(name);
        trial.clock.advance(10ms);
        count = trial.read(event);
        CHECK(count.state == Count::State::active);
    }
    CHECK(count.since_reset().value == trial.truth(name) - truth_before);
    trial.close(event);
    return noticed;
}

}  // namespace

TEST_CASE("After a foreign write to any register, a count is still exact or names the register") {
    const DriverUnderTest& driver = drivers()[GENERATE(range(std::size_t{0}, drivers().size()))];
    const auto [zero, notice_within] =
        GENERATE(std::pair<bool, Duration>(true, 0ns), std::pair<bool, Duration>(true, 2s),
                 std::pair<bool, Duration>(false, 20ms));
    CAPTURE(driver.machine, driver.pmu, driver.config, zero, notice_within);
    Trial trial(driver, false);
    trial.set_rate(trial.listed.front(), 1.6e7);

    int noticed = 0;
    for (const auto& [address, value] : trial.inspection().registers)
        noticed += check_foreign_write(trial, address, zero, notice_within) ? 1 : 0;
    // Otherwise the device has nothing to write to, or may be one that no such write can harm.
    if (trial.writes() > Writes{} && tests_shipped_drivers()) CHECK(noticed > 0);
    CHECK(trial.shut_down());
}

TEST_CASE("A rate that keeps leaping and falling is not taken for a foreign write") {
    Trial trial(shipped_drivers.front(), false);
    const std::string& name = trial.listed.front();
    trial.set_rate(name, 4e9);
    Event& event = trial.count(name);
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same workload at every run
    for (int burst = 0; burst < 20'000; ++burst) {
        trial.clock.advance(std::chrono::milliseconds{100 + (random() % 100)});
        trial.set_rate(name, burst % 2 == 0 ? 1e8 : 4e9);
    }
    CHECK(trial.read(event).since_reset().margin == 0U);
    CHECK(trial.read(event).since_reset().value == trial.truth(name));
}

TEST_CASE("A rotation does not cover up a foreign write, and then nothing more is written") {
    const DriverUnderTest& driver = drivers()[GENERATE(range(std::size_t{0}, drivers().size()))];
    CAPTURE(driver.machine, driver.pmu, driver.config);
    Trial trial(driver, false);
    std::vector<Event*> events;
    for (const std::string& name : trial.too_many_events()) events.push_back(&trial.count(name));
    trial.clock.advance(10ms);
    for (const auto& [address, value] : trial.inspection().registers) trial.poke(address, 0);
    const Writes writes = trial.writes();

    trial.clock.advance(1s);
    for (const Count& count : trial.core().read(events))
        CHECK((count.state == Count::State::error) == (writes > Writes{}));
    CHECK(trial.writes() == writes);
}

}  // namespace perfcore::testing
