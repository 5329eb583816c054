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

TEST_CASE("An event that waited and saw nothing has no margin, and steady slices still leave one") {
    CHECK_FALSE(estimate({}, {.enabled = 4s, .running = 1s, .steps = 100}, {}).margin);
    CHECK(estimate({}, {.raw = 101, .enabled = 4s, .running = 1s, .steps = 100}, {.multiplier = 16}).margin ==
          3U * 3 * 16);
}

TEST_CASE("A few slices give a margin only if they nearly agree") {
    const auto margin = [](std::uint32_t steps, double scatter_each) {
        const Totals span{
            .raw = 1'000'000, .enabled = 2s, .running = 1s, .scatter = steps * scatter_each, .steps = steps};
        return estimate({}, span, {}).margin;
    };
    CHECK(margin(15, 0.01));
    CHECK_FALSE(margin(15, 10));
    CHECK(margin(30, 10));
}

TEST_CASE("What a long wait or a stop may have hidden is in the margin in full") {
    // One wait of 1 s, among 1,000 of 1 ms.
    const Totals holed{
        .raw = 1'000'000, .enabled = 3s, .running = 1s, .squared_waits = 1e18 + 1e15, .steps = 1000};
    CHECK(estimate({}, holed, {}).margin.value_or(0) == Approx(1'000'000).epsilon(0.01));
    const Totals stopped{.raw = 1'000'000, .enabled = 1001ms, .running = 1s, .stopped = 1ms};
    CHECK(estimate({}, stopped, {}).margin == 1001U);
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
