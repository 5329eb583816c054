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
        estimate({}, {.raw = 5, .enabled = 2s, .running = 1s, .hidden_wait = 1ms, .steps = 9}, {}).margin);
}

TEST_CASE("To have seen none of a multiplexed event still leaves a margin") {
    CHECK(estimate({}, {.enabled = 4s, .running = 1s, .steps = 100}, {.multiplier = 16}).margin ==
          3U * 3 * 16);
}

TEST_CASE(
    "No margin is claimed for a count that may have lost events, or whose counting slows the workload") {
    CHECK_FALSE(estimate({}, {.raw = 5, .enabled = 1s, .running = 1s, .late_polls = 1}, {}).margin);
    CHECK_FALSE(estimate({}, {.raw = 5, .enabled = 1s, .running = 1s, .gaps = 1}, {}).margin);
    CHECK_FALSE(
        estimate({}, {.raw = 5, .enabled = 2s, .running = 1s, .steps = 9}, {.intrusive = true}).margin);
    CHECK(estimate({}, {.raw = 5, .enabled = 1s, .running = 1s}, {.intrusive = true}).margin == 0U);
}

}  // namespace perfcore::testing
