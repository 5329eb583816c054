#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace perfcore::bench {

using Span = std::chrono::duration<double, std::nano>;

struct Target {
    enum class Side { at_most, under, at_least };

    Side side;
    double bound;
    bool fails_the_run = true;
};

constexpr Target at_most(double bound) { return {Target::Side::at_most, bound}; }
constexpr Target under(double bound) { return {Target::Side::under, bound}; }
constexpr Target at_least(double bound) { return {Target::Side::at_least, bound}; }

/// For a harder case that docs/performance.md lists as missing its target. It is still judged, and shown as
/// missed.
constexpr Target known_to_miss(Target target) { return {target.side, target.bound, false}; }

/// Prints each figure as it is measured, and remembers whether any missed its target.
class Report {
public:
    static void heading(std::string_view text);
    void ratio(std::string_view name, Span ours, Span baseline, std::optional<Target> target = {});
    void rates(std::string_view name, double ours_per_second, double baseline_per_second, Target target);
    void amount(std::string_view name, double amount, std::string_view unit, Target target);
    static void note(std::string_view name, std::string_view text);

    bool all_met() const { return all_met_; }

private:
    void judge(std::string_view name, std::string_view figures, double value, std::string_view unit,
               std::optional<Target> target);

    bool all_met_ = true;
};

/// Three significant digits, and a unit.
std::string format_span(Span span);

}  // namespace perfcore::bench
