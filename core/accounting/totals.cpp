#include "core/accounting/totals.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace perfcore {
namespace {

constexpr auto largest_count = std::numeric_limits<std::uint64_t>::max();

// Real rates come in bursts, so their scatter understates the error. docs/multiplexing.md has the method.
constexpr double burst_allowance = 1.15;

// To have seen none of an event rules out, at 95%, only a mean of three or more.
constexpr double rule_of_three = 3;

// Student's t for a two-sided 95% interval, to within 5%.
double student_t(double degrees) { return 1.96 + (2.4 / degrees) + (8.4 / (degrees * degrees * degrees)); }

// The slices are a systematic sample of the enabled time, whose variance successive differences estimate.
std::optional<std::uint64_t> margin_of(const Totals& span, const CounterShape& shape) {
    if (span.gaps > 0 || span.late_polls > 0) return std::nullopt;
    if (span.running == span.enabled) return 0;
    if (span.steps == 0 || span.hidden_wait > Duration::zero() || shape.intrusive) return std::nullopt;

    const auto steps = static_cast<double>(span.steps);
    const auto enabled_ns = static_cast<double>(span.enabled.count());
    const double unseen_per_seen = (enabled_ns / static_cast<double>(span.running.count())) - 1;
    const double raw_deviation =
        std::sqrt(std::max(0.0, span.scatter) / steps * enabled_ns * unseen_per_seen);
    const double granules = (burst_allowance * student_t(steps) * raw_deviation / shape.divisor) +
                            (rule_of_three * unseen_per_seen);
    const double margin = std::ceil(granules * shape.multiplier);
    return margin < 0x1p64 ? static_cast<std::uint64_t>(margin) : largest_count;
}

}  // namespace

Estimate estimate(const Totals& from, const Totals& to, const CounterShape& shape) {
    const Totals span = to - from;
    // Totals are divided, never deltas, so no remainder is dropped however often a counter is read.
    Estimate result{.value = (to.raw / shape.divisor - from.raw / shape.divisor) * shape.multiplier,
                    .enabled = span.enabled,
                    .running = span.running};

    const bool nothing_missed = span.running == span.enabled && to.running > Duration::zero();
    if (nothing_missed) {
        result.scaled = result.value;
    } else if (span.running > Duration::zero()) {
        const std::uint64_t running = nanoseconds(span.running);
        const Uint128 scaled = (Uint128{result.value} * nanoseconds(span.enabled) + running / 2) / running;
        result.scaled = static_cast<std::uint64_t>(std::min<Uint128>(scaled, largest_count));
    }
    if (result.scaled) result.margin = margin_of(span, shape);
    return result;
}

}  // namespace perfcore
