#pragma once

#include <cstdint>
#include <optional>

#include "core/base/units.hpp"
#include "core/pmu.hpp"

namespace perfcore {

/// Running totals. Every member is a plain sum, so the difference of two tallies describes the time between
/// them: that is how one place serves many events, resets and subscriptions.
struct Tally {
    std::uint64_t raw = 0;  ///< widened to 64 bits, before the CounterShape's conversion
    Duration enabled{};
    Duration running{};
    /// The part of the waiting that the kernel imposed, in slices that we cannot see.
    Duration hidden_wait{};
    /// How much the rate differed from each slice on a counter to the next, in raw counts squared per
    /// nanosecond, and over how many such steps.
    double scatter = 0;
    std::uint64_t steps = 0;
    std::uint64_t late_polls = 0;
    std::uint64_t gaps = 0;

    Tally& operator+=(const Tally& more);
    friend Tally operator+(Tally a, const Tally& b) { return a += b; }
    friend Tally operator-(const Tally& later, const Tally& earlier);
};

/// What a stretch of time counted, and what it would have counted with a counter all along.
struct Estimate {
    std::uint64_t value = 0;
    Duration enabled{};
    Duration running{};
    std::optional<std::uint64_t> scaled;  ///< none if it never ran
    std::optional<std::uint64_t> margin;  ///< half of a 95% interval around `scaled`; none if unknown
};

Estimate estimate(const Tally& from, const Tally& to, const CounterShape& shape);

}  // namespace perfcore
