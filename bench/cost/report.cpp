#include "bench/cost/report.hpp"

#include <array>
#include <cstdio>
#include <stdexcept>

#include <fmt/format.h>

namespace perfcore::bench {
namespace {

void judge(std::string_view name, std::string_view figures, double value, std::string_view unit,
           std::optional<Target> target) {
    std::string text = fmt::format("{:>21} {:<10}", figures, fmt::format("{:.4g}{}", value, unit));
    if (target) {
        constexpr std::array sides{"at most", "under", "at least"};
        text += fmt::format(" {:<6} ({} {}{})", target->is_met_by(value) ? "met" : "MISSED",
                            sides.at(static_cast<std::size_t>(target->side)), target->bound, unit);
    }
    print_note(name, text);
}

}  // namespace

bool Target::is_met_by(double value) const {
    if (side == Side::under) return value < bound;
    return side == Side::at_most ? value <= bound : value >= bound;
}

std::string format_span(Span span) {
    const double ns = span.count();
    if (ns < 999.5) return fmt::format("{:.3g} ns", ns);
    return ns < 999'500 ? fmt::format("{:.3g} us", ns / 1e3) : fmt::format("{:.3g} ms", ns / 1e6);
}

void print_heading(std::string_view text) { fmt::print("\n{}\n", text); }

void print_note(std::string_view name, std::string_view text) {
    fmt::print("  {:<46} {}\n", name, text);
    std::fflush(stdout);
}

void print_ratio(std::string_view name, Span ours, Span baseline, std::optional<Target> target) {
    judge(name, fmt::format("{} / {} =", format_span(ours), format_span(baseline)), ours / baseline, "x",
          target);
}

void print_rates(std::string_view name, double ours_per_second, double baseline_per_second, Target target) {
    judge(name, fmt::format("{:.0f} / {:.0f} =", ours_per_second, baseline_per_second),
          ours_per_second / baseline_per_second, "x", target);
}

void print_amount(std::string_view name, double amount, std::string_view unit, Target target) {
    judge(name, "", amount, unit, target);
}

void require_amount(std::string_view name, double amount, std::string_view unit, Target target) {
    judge(name, "", amount, unit, target);
    if (!target.is_met_by(amount)) throw std::runtime_error("That target must be met on any machine.");
}

}  // namespace perfcore::bench
