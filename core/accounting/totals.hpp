#pragma once

// Every member of Totals is a plain sum, even those behind the margin, so the difference of two describes
// the time between them. A reset, a client that joins late and the interval of a subscription are therefore
// all the same subtraction.

#include <cstdint>
#include <optional>

#include "base/units.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore {

struct Totals {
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

    bool operator==(const Totals&) const = default;
};

inline Totals operator+(const Totals& a, const Totals& b) {
    return {a.raw + b.raw,
            a.enabled + b.enabled,
            a.running + b.running,
            a.hidden_wait + b.hidden_wait,
            a.scatter + b.scatter,
            a.steps + b.steps,
            a.late_polls + b.late_polls,
            a.gaps + b.gaps};
}

inline Totals operator-(const Totals& a, const Totals& b) {
    return {a.raw - b.raw,
            a.enabled - b.enabled,
            a.running - b.running,
            a.hidden_wait - b.hidden_wait,
            a.scatter - b.scatter,
            a.steps - b.steps,
            a.late_polls - b.late_polls,
            a.gaps - b.gaps};
}

inline Totals& operator+=(Totals& total, const Totals& more) { return total = total + more; }

/// What a stretch of time counted, and what it would have counted with a counter all along.
struct Estimate {
    std::uint64_t value = 0;
    Duration enabled{};
    Duration running{};
    std::optional<std::uint64_t> scaled;  ///< none if it never ran
    std::optional<std::uint64_t> margin;  ///< half of a 95% interval around `scaled`; none if unknown
};

Estimate estimate(const Totals& from, const Totals& to, const CounterShape& shape);

}  // namespace perfcore
