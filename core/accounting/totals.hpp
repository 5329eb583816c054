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
    /// The part of the waiting for which an overflow had frozen its counter.
    Duration frozen{};
    /// The part for which one daemon was handing it to the next.
    Duration handed_over{};
    /// How much the rate differed from each slice on a counter to the next, in raw counts squared per
    /// nanosecond.
    double scatter = 0;
    /// The sum of the square of each wait between slices, in nanoseconds squared.
    double squared_waits = 0;
    /// What the waits would have added to `raw`, each at the rate of the slice before it.
    double missed_nearby = 0;
    std::uint32_t steps = 0;  ///< from one slice to the next
    /// Readings between which the kernel made it wait, in slices that we cannot see.
    std::uint32_t hidden_waits = 0;
    /// Polls that were late enough to hide a wrap of the counter, and carries out of `raw`.
    std::uint32_t wraps = 0;
    std::uint32_t gaps = 0;

    bool operator==(const Totals&) const = default;
};

inline Totals operator+(const Totals& a, const Totals& b) {
    const bool carries = a.raw + b.raw < a.raw;
    return {a.raw + b.raw,
            a.enabled + b.enabled,
            a.running + b.running,
            a.frozen + b.frozen,
            a.handed_over + b.handed_over,
            a.scatter + b.scatter,
            a.squared_waits + b.squared_waits,
            a.missed_nearby + b.missed_nearby,
            a.steps + b.steps,
            a.hidden_waits + b.hidden_waits,
            a.wraps + b.wraps + (carries ? 1 : 0),
            a.gaps + b.gaps};
}

inline Totals operator-(const Totals& a, const Totals& b) {
    const bool borrows = a.raw < b.raw;
    return {a.raw - b.raw,
            a.enabled - b.enabled,
            a.running - b.running,
            a.frozen - b.frozen,
            a.handed_over - b.handed_over,
            a.scatter - b.scatter,
            a.squared_waits - b.squared_waits,
            a.missed_nearby - b.missed_nearby,
            a.steps - b.steps,
            a.hidden_waits - b.hidden_waits,
            a.wraps - b.wraps - (borrows ? 1 : 0),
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
    bool wrapped = false;                 ///< the counter may have wrapped unseen, or the count passed 2^64
    bool gap = false;                     ///< counting was interrupted
};

/// The least time in which a counter can wrap, if that is known.
std::optional<Duration> shortest_wrap(const CounterShape& shape);

Estimate estimate(const Totals& from, const Totals& to, const CounterShape& shape);

}  // namespace perfcore
