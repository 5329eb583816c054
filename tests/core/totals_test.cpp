#include "core/accounting/totals.hpp"

#include <limits>

#include "tests/support/catch.hpp"

namespace perfcore::testing {

using namespace std::chrono_literals;

TEST_CASE("An event that never ran has no estimate, and one that counted nothing has zero") {
    CHECK_FALSE(estimate({}, {.enabled = 1s}, {}).scaled);
    CHECK_FALSE(estimate({}, {}, {}).scaled);
    CHECK(estimate({}, {.enabled = 1s, .running = 1s}, {}).scaled == 0U);
}

TEST_CASE("Scaling is exact where a double or a 64-bit product would not be") {
    constexpr std::uint64_t large = (std::uint64_t{1} << 60) + 1;
    CHECK(estimate({}, {.raw = large, .enabled = 3000s, .running = 1000s}, {}).scaled == 3 * large);
    CHECK(estimate({}, {.raw = large, .enabled = 3000s, .running = 1s}, {}).scaled ==
          std::numeric_limits<std::uint64_t>::max());
}

TEST_CASE("A margin is zero with no waiting, and unknown without two slices that we saw") {
    CHECK(estimate({}, {.raw = 5, .enabled = 1s, .running = 1s}, {}).margin == 0U);
    CHECK_FALSE(estimate({}, {.raw = 5, .enabled = 2s, .running = 1s}, {}).margin);
    CHECK_FALSE(
        estimate({}, {.raw = 5, .enabled = 2s, .running = 1s, .steps = 9, .hidden_waits = 1}, {}).margin);
}

/// It ran for 1 s and waited for 1 s, at a steady rate and in even slices.
Totals half_seen(std::uint32_t steps) {
    return {.raw = 1'000'000,
            .enabled = 2s,
            .running = 1s,
            .squared_waits = 1e18 / (steps + 1),
            .missed_nearby = 1e6,
            .steps = steps};
}

TEST_CASE("An event that waited and saw nothing has no margin, and steady slices still leave one") {
    CHECK_FALSE(estimate({}, {.enabled = 4s, .running = 1s, .steps = 100}, {}).margin);
    CHECK(estimate({}, half_seen(100), {.multiplier = 16}).margin == 3U * 16);
}

TEST_CASE("A few slices give a margin only if they nearly agree") {
    const auto margin = [](std::uint32_t steps, double scatter_each) {
        return estimate({}, half_seen(steps) + Totals{.scatter = steps * scatter_each}, {}).margin;
    };
    CHECK(margin(15, 0.01));
    CHECK_FALSE(margin(15, 10));
    CHECK(margin(30, 10));
}

TEST_CASE("A long wait is in the margin in full, and a very long one leaves none") {
    const auto margin_with = [](Duration wait) {
        const auto ns = static_cast<double>(wait.count());
        const Totals hole{.enabled = wait, .squared_waits = ns * ns, .missed_nearby = ns / 1000};
        return estimate({}, half_seen(100'000) + hole, {}).margin;
    };
    CHECK(margin_with(80ms).value_or(0) == Approx(80'000).epsilon(0.01));
    CHECK_FALSE(margin_with(1s));
}

TEST_CASE("Waits that fell where the rate was not the mean widen the margin") {
    CHECK(estimate({}, half_seen(100) + Totals{.missed_nearby = 1e5}, {}).margin > 100'000U);
}

TEST_CASE("A freeze is in the margin in full, and is flagged if it is much of the time that is asked about") {
    const Totals long_run{.raw = 1'000'000, .enabled = 1000s, .running = 1000s};
    const Totals freeze{.enabled = 1s, .frozen = 1s};
    CHECK(estimate({}, long_run + freeze, {}).margin == 1001U);
    CHECK(estimate(long_run, long_run + freeze + half_seen(100), {}).gap);
}

TEST_CASE("A count that passes 2^64 is flagged, by a sum, a multiplier or scaling, until a reset") {
    const Totals half{.raw = std::uint64_t{1} << 63, .enabled = 1s, .running = 1s};
    CHECK_FALSE(estimate({}, half, {}).wrapped);
    CHECK(estimate({}, half + half, {}).wrapped);
    CHECK(estimate({}, half, {.multiplier = 2}).wrapped);
    CHECK(estimate({}, half + Totals{.enabled = 1s}, {}).wrapped);

    const Estimate after_reset = estimate(half, half + half + Totals{.raw = 8}, {.divisor = 4});
    CHECK_FALSE(after_reset.wrapped);
    CHECK(after_reset.value == (std::uint64_t{1} << 61) + 2);
}

TEST_CASE(
    "No margin is claimed for a count that may have lost events, or whose counting slows the workload") {
    CHECK_FALSE(estimate({}, {.raw = 5, .enabled = 1s, .running = 1s, .wraps = 1}, {}).margin);
    CHECK_FALSE(estimate({}, {.raw = 5, .enabled = 1s, .running = 1s, .gaps = 1}, {}).margin);
    CHECK_FALSE(
        estimate({}, {.raw = 5, .enabled = 2s, .running = 1s, .steps = 9}, {.intrusive = true}).margin);
    CHECK(estimate({}, {.raw = 5, .enabled = 1s, .running = 1s}, {.intrusive = true}).margin == 0U);
}

}  // namespace perfcore::testing
