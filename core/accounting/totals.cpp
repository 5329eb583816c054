#include "core/accounting/totals.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.hpp"

namespace perfcore {
namespace {

constexpr auto largest_count = std::numeric_limits<std::uint64_t>::max();

// Real rates come in bursts, so their scatter understates the error. docs/multiplexing.md has the method.
constexpr double burst_allowance = 1.1;

// A few events can hide in the waits even if every slice has the same count. To have seen none of them rules
// out, at 95%, only a mean of three or more.
constexpr double rule_of_three = 3;

// With fewer steps than this the scatter is itself too uncertain, unless the slices nearly agree.
constexpr double enough_steps = 30;
constexpr double near_agreement = 0.05;

// Anything can happen in a wait that is more than this share of the whole time.
constexpr double longest_wait_share = 0.25;

// Overflows come when the most is happening, so an estimate can allow for freezes of only one part in this
// many.
constexpr int small_freeze_share = 50;

// Student's t for a two-sided 95% interval, to within 5%.
double student_t(double degrees) { return 1.96 + (2.4 / degrees) + (8.4 / (degrees * degrees * degrees)); }

double ns_in(Duration time) { return static_cast<double>(time.count()); }

// The slices are a systematic sample of the enabled time, whose variance successive differences estimate.
double raw_sampling_margin(const Totals& span, double unseen_per_seen) {
    // Long slices smooth out changes of the rate that the shorter waits between them still miss.
    const double unseen = std::max(unseen_per_seen, std::min(2 * unseen_per_seen, 1.5));
    const double variance = std::max(0.0, span.scatter) / span.steps * ns_in(span.enabled) * unseen;
    return burst_allowance * student_t(span.steps) * std::sqrt(variance);
}

// The waits that were far longer than the others, of which the slices are no fair sample.
double long_waits_ns(const Totals& span, double waited_ns) {
    constexpr double usual_unevenness = 4;
    const double if_even = waited_ns * waited_ns / (span.steps + 1.0);
    return std::sqrt(std::max(0.0, span.squared_waits - (usual_unevenness * if_even)));
}

// In raw counts. None if the slices are too few, or leave too much unseen.
std::optional<double> margin_for_waits(const Totals& span, double waited_ns, double raw_per_ns) {
    const double enabled_ns = ns_in(span.enabled);
    const double typical_wait_ns = span.squared_waits / waited_ns;
    const double long_ns = long_waits_ns(span, waited_ns);
    if (span.steps == 0 || std::max(typical_wait_ns, 5 * long_ns) > longest_wait_share * enabled_ns)
        return std::nullopt;

    // Scaling takes the waits to be spread over the whole time. They are not if other events came or went.
    const double bias = std::abs(span.missed_nearby - (raw_per_ns * waited_ns));
    const double margin = std::hypot(raw_sampling_margin(span, waited_ns / ns_in(span.running)), 1.5 * bias);
    if (span.steps < enough_steps && margin > near_agreement * raw_per_ns * enabled_ns) return std::nullopt;
    return margin + (raw_per_ns * long_ns);
}

std::optional<std::uint64_t> margin_of(const Totals& span, const CounterShape& shape) {
    if (span.running == span.enabled) return 0;
    if (span.raw == 0 || span.hidden_waits > 0) return std::nullopt;
    if (ns_in(span.handed_over) > longest_wait_share * ns_in(span.enabled)) return std::nullopt;

    const double raw_per_ns = static_cast<double>(span.raw) / ns_in(span.running);
    const Duration unsampled = span.frozen + span.handed_over;
    double raw = raw_per_ns * ns_in(unsampled);
    if (const double waited_ns = ns_in(span.enabled - span.running - unsampled); waited_ns > 0) {
        const auto for_waits = shape.intrusive ? std::nullopt : margin_for_waits(span, waited_ns, raw_per_ns);
        if (!for_waits) return std::nullopt;
        raw += *for_waits;
    }
    const double unseen_per_seen = (ns_in(span.enabled) / ns_in(span.running)) - 1;
    const double granules = (raw / shape.divisor) + (rule_of_three * unseen_per_seen);
    const double margin = std::ceil(granules * shape.multiplier);
    return margin < 0x1p64 ? static_cast<std::uint64_t>(margin) : largest_count;
}

}  // namespace

std::optional<Duration> shortest_wrap(const CounterShape& shape) {
    constexpr Duration longest = std::chrono::hours{24 * 365};
    if (shape.bits >= 64 && shape.peak_per_second == 0) return std::nullopt;
    ensure(shape.peak_per_second > 0, "a narrow counter has a peak rate");
    const Uint128 ns = (Uint128{std::nano::den} << shape.bits) / shape.peak_per_second;
    return Duration{static_cast<Duration::rep>(std::min<Uint128>(ns, nanoseconds(longest)))};
}

Estimate estimate(const Totals& from, const Totals& to, const CounterShape& shape) {
    const Totals span = to - from;
    // The remainder is carried, so none is dropped however often a counter is read.
    const std::uint64_t granules =
        (span.raw / shape.divisor) +
        (((span.raw % shape.divisor) + (from.raw % shape.divisor)) / shape.divisor);
    const Uint128 value = Uint128{granules} * shape.multiplier;
    Estimate result{.value = static_cast<std::uint64_t>(value),
                    .enabled = span.enabled,
                    .running = span.running,
                    .wrapped = span.wraps != 0 || value > largest_count,
                    .gap = span.gaps != 0 || span.frozen > span.enabled / small_freeze_share};

    const bool nothing_missed = span.running == span.enabled && to.running > Duration::zero();
    if (nothing_missed) {
        result.scaled = result.value;
    } else if (span.running > Duration::zero()) {
        const std::uint64_t running = nanoseconds(span.running);
        const Uint128 scaled = (Uint128{result.value} * nanoseconds(span.enabled) + running / 2) / running;
        result.scaled = static_cast<std::uint64_t>(std::min<Uint128>(scaled, largest_count));
        result.wrapped = result.wrapped || scaled > largest_count;
    }
    if (result.scaled && !result.wrapped && !result.gap) result.margin = margin_of(span, shape);
    return result;
}

}  // namespace perfcore
