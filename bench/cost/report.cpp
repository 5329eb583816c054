#include "bench/cost/report.hpp"

#include <array>
#include <cstdio>

#include <fmt/core.h>

namespace perfcore::bench {

std::string format_span(Span span) {
    const double ns = span.count();
    if (ns < 999.5) return fmt::format("{:.3g} ns", ns);
    return ns < 999'500 ? fmt::format("{:.3g} us", ns / 1e3) : fmt::format("{:.3g} ms", ns / 1e6);
}

void Report::heading(std::string_view text) { fmt::print("\n{}\n", text); }

void Report::ratio(std::string_view name, Span ours, Span baseline, std::optional<Target> target) {
    judge(name, fmt::format("{} / {} =", format_span(ours), format_span(baseline)), ours / baseline, "x",
          target);
}

void Report::rates(std::string_view name, double ours_per_second, double baseline_per_second, Target target) {
    judge(name, fmt::format("{:.0f} / {:.0f} =", ours_per_second, baseline_per_second),
          ours_per_second / baseline_per_second, "x", target);
}

void Report::amount(std::string_view name, double amount, std::string_view unit, Target target) {
    judge(name, "", amount, unit, target);
}

void Report::note(std::string_view name, std::string_view text) {
    fmt::print("  {:<46} {}\n", name, text);
    std::fflush(stdout);
}

void Report::judge(std::string_view name, std::string_view figures, double value, std::string_view unit,
                   std::optional<Target> target) {
    const std::string figure = fmt::format("{:>21} {:<10}", figures, fmt::format("{:.4g}{}", value, unit));
    if (!target) return note(name, figure);
    const auto [side, bound, fails_the_run] = *target;
    const auto which = static_cast<std::size_t>(side);
    const bool met = std::array{value <= bound, value < bound, value >= bound}.at(which);
    all_met_ = all_met_ && (met || !fails_the_run);
    note(name, fmt::format("{} {:<14} ({} {}{})", figure,
                           met             ? "met"
                           : fails_the_run ? "MISSED"
                                           : "missed (known)",
                           std::array{"at most", "under", "at least"}.at(which), bound, unit));
}

}  // namespace perfcore::bench
