#pragma once

// The PMUs that the policy tests run on, and the judges of a write log and of fair shares.

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "core/driver/write_budget.hpp"
#include "tests/support/catch.hpp"

namespace perfcore::testing {

using namespace std::chrono_literals;
using Limits = std::vector<WriteLimit>;

struct Subject {
    /// Events 1 to this are given rates at which a counter gains a whole number in every nanosecond, so that
    /// counts can be compared exactly.
    static constexpr int last_event = 12;

    std::string machine;
    std::string pmu;
    int counters = 0;
    std::uint64_t granule = 1;
    std::uint64_t smallest_limit = 2;
    std::vector<std::uint32_t> controls;  ///< the registers that are zero when it is stopped

    std::string event(int number) const { return fmt::format("{}/event={}/", pmu, number); }
    std::uint64_t per_ns(int number) const { return granule * static_cast<std::uint64_t>(1 + (number % 4)); }
    double per_second(int number) const { return static_cast<double>(per_ns(number)) * 1e9; }

    std::string policy(std::string_view mux, const Limits& limits, std::string_view more = "") const {
        std::vector<std::string> tables;
        for (const auto& [writes, per] : limits)
            tables.push_back(fmt::format(R"({{ writes = {}, per = "{}ns" }})", writes.count, per.count()));
        return fmt::format("[[policy]]\npmu = \"{}\"\nmux = \"{}\"\nwrite_limit = {}\n{}\n", pmu, mux,
                           limits.empty() ? "false" : fmt::format("[{}]", fmt::join(tables, ", ")), more);
    }
};

inline const Subject l3c{"thunderx2", "uncore_l3c_0", 4, 16, 2, {0xA8, 0xB0, 0xB8, 0xC0}};
inline const Subject dmc{"thunderx2", "uncore_dmc_0", 4, 8, 2, {0x234}};
inline const Subject ccpi2{"thunderx2", "uncore_ccpi2_0", 8, 1, 5, {0x108}};
inline const Subject emu_cpu{"generic", "emu_cpu", 6, 1, 2, {0x100, 0x110, 0x120, 0x130, 0x140, 0x150}};

inline const Limits shipped_limit{{Writes{16}, 250ms}};
inline const Limits no_limit;

/// The most writes in any window of length `per` that ends with one of the writes from `first` on.
inline std::uint64_t busiest_window(std::span<const Time> writes, Duration per, std::size_t first = 0) {
    std::size_t most = 0;
    std::size_t oldest = 0;
    for (std::size_t newest = first; newest < writes.size(); ++newest) {
        while (writes[newest] - writes[oldest] > per) ++oldest;
        most = std::max(most, newest - oldest + 1);
    }
    return most;
}

inline void require_within(const Limits& limits, std::span<const Time> writes, std::size_t first = 0) {
    for (const auto& [allowed, per] : limits) {
        INFO("in a window of " << format_duration(per));
        REQUIRE(busiest_window(writes, per, first) <= allowed.count);
    }
}

/// `shares` are the parts of their enabled time for which equal events ran.
inline void check_fair(const std::vector<double>& shares) {
    INFO(fmt::format("shares {:.3f}", fmt::join(shares, " ")));
    const auto [least, most] = std::ranges::minmax(shares);
    CHECK(least > 0.1);
    CHECK(most - least <= 0.02);
}

}  // namespace perfcore::testing
