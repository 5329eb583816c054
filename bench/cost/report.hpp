#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace perfcore::bench {

using Span = std::chrono::duration<double, std::nano>;

struct Target {
    enum class Side { at_most, under, at_least };

    bool is_met_by(double value) const;

    Side side;
    double bound;
};

constexpr Target at_most(double bound) { return {Target::Side::at_most, bound}; }
constexpr Target under(double bound) { return {Target::Side::under, bound}; }
constexpr Target at_least(double bound) { return {Target::Side::at_least, bound}; }

// Each prints a figure with its target, and whether it meets that.

void print_heading(std::string_view text);
void print_note(std::string_view name, std::string_view text);
void print_ratio(std::string_view name, Span ours, Span baseline, std::optional<Target> target);
void print_rates(std::string_view name, double ours_per_second, double baseline_per_second, Target target);
void print_amount(std::string_view name, double amount, std::string_view unit, Target target);
/// For an amount that does not depend on the machine's speed. Throws if it misses.
void require_amount(std::string_view name, double amount, std::string_view unit, Target target);

/// Three significant digits, and a unit.
std::string format_span(Span span);

}  // namespace perfcore::bench
