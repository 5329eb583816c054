// PERFCORE_SEEDS=17 replays one script, and PERFCORE_SEEDS=1000-1999 plays more of them.

#include <algorithm>
#include <numeric>

#include "tests/core/model/properties/player.hpp"
#include "tests/core/model/properties/shrink.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/seeds.hpp"

namespace perfcore::testing {
namespace {

using Property = std::function<void(const Script&)>;

std::optional<std::string> complaint_of(const Property& property, const Script& script) {
    try {
        property(script);
    } catch (const std::exception& error) {
        return error.what();
    }
    return std::nullopt;
}

/// Empty if the property holds.
std::string counterexample(const Property& property, std::uint64_t seed) {
    const Script script = with_takeovers(random_script(seed), seed);
    const auto first_complaint = complaint_of(property, script);
    if (!first_complaint) return "";
    const Script least =
        shrink(script, [&](const Script& part) { return complaint_of(property, part).has_value(); });
    return fmt::format("PERFCORE_SEEDS={} fails in {} steps: {}\n{}", seed, least.size(),
                       complaint_of(property, least).value_or(*first_complaint), to_text(least));
}

void check_seeds(const Property& property) {
    for (const unsigned seed : seeds("1-16")) {
        if (const std::string failure = counterexample(property, seed); !failure.empty()) FAIL(failure);
        SUCCEED();
    }
}

}  // namespace

TEST_CASE("times, counts, groups and counters are right after every step of a random script") {
    check_seeds([](const Script& script) {
        Player player;
        for (const Step& step : script) player.play(step);
        player.finish();
    });
}

// The test above reads after every step, which could hide a reading that the core forgot to take.
TEST_CASE("reading changes no count") {
    check_seeds([](Script script) {
        // Under a write limit a read can find a sample overdue, whose next alarm then takes a write.
        if (std::ranges::any_of(script, [](const Step& step) { return step.params.contains("writes"); })) {
            for (Step& step : script) step.params.erase("sample_period");
        }
        Player watched;
        Player unwatched;
        for (const Step& step : script) {
            watched.perform(step);
            watched.read_all();
            unwatched.perform(step);
        }
        const auto expected = watched.read_all();
        for (const auto& [label, count] : unwatched.read_all()) {
            if (Totals::of(count) != Totals::of(expected.at(label)))
                throw std::runtime_error(
                    fmt::format("{} differs from {}", count.dump(), expected.at(label).dump()));
        }
    });
}

TEST_CASE("a false property fails with its seed and only the steps that it needs") {
    const Property never_disables = [](const Script& script) {
        Player player;
        for (const Step& step : script) {
            if (player.perform(step) && step.method == "disable") throw std::runtime_error("it was disabled");
        }
    };
    const std::string failure = counterexample(never_disables, 1);
    INFO(failure);
    CHECK(failure.starts_with("PERFCORE_SEEDS=1 fails in "));
    CHECK(std::ranges::count(failure, '\n') <= 4);  // the complaint, perhaps a task, an open and the disable
    CHECK_THAT(failure, has_text("it was disabled") && has_text("\nopen ") && has_text("\ndisable "));
}

TEST_CASE("shrinking keeps exactly the items that a failure needs") {
    std::vector<int> items(100);
    std::iota(items.begin(), items.end(), 0);
    const auto needed = GENERATE(std::vector<int>{}, std::vector{0}, std::vector{3, 4, 50, 99});
    CHECK(shrink(items, [&](const auto& part) { return std::ranges::includes(part, needed); }) == needed);
}

TEST_CASE("random scripts often make events take turns") {
    int shared_turns = 0;
    for (std::uint64_t seed = 1; seed <= 4; ++seed) {
        Player player;
        for (const Step& step : random_script(seed)) player.play(step);
        shared_turns += player.shared_turns();
    }
    CHECK(shared_turns > 40);
}

}  // namespace perfcore::testing
