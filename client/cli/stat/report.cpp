#include "client/cli/stat/report.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <utility>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "client/cli/counting/flags.hpp"
#include "client/cli/stat/metrics.hpp"

namespace perfcore::cli {
namespace {

constexpr std::size_t metric_width = 35;

std::string seconds_text(Duration time) {
    constexpr Duration::rep second = 1'000'000'000;
    return fmt::format("{}.{:09}", time.count() / second, time.count() % second);
}

// Not fmt, whose version 9 drops a decimal from a long double that rounds up to a power of ten.
std::string fixed_text(long double value, int decimals, const std::locale& locale = std::locale::classic()) {
    thread_local std::ostringstream text;  // To make one takes longer than to format a number.
    text.str({});
    if (text.getloc() != locale) text.imbue(locale);
    text << std::fixed << std::setprecision(decimals) << value;
    return text.str();
}

std::string value_text(const Row& row, int decimals, const std::locale& locale = std::locale::classic()) {
    if (row.outcome == Outcome::not_supported) return "<not supported>";
    if (row.outcome == Outcome::not_counted) return "<not counted>";
    return fixed_text(row.value, decimals, locale);
}

int decimals_of(const Row& row) { return row.fractional ? 2 : 0; }

/// perf drops the fraction in -x and -j, and still prints two decimals.
std::string whole_percent(const Row& row) {
    if (row.enabled == Duration::zero()) return "100.00";
    return fmt::format("{}.00", Uint128{100} * nanoseconds(row.running) / nanoseconds(row.enabled));
}

std::size_t unit_width(std::span<const Row> rows) {
    std::size_t width = std::string_view("unit").size();
    for (const Row& row : rows) width = std::max(width, row.unit.size());
    return width;
}

std::string human_metric(const Metric& metric) {
    if (!metric.unavailable.empty()) return " # <unavailable> " + metric.unit;
    return fmt::format(" # {:{}.{}f}{} {}{}", metric.value, 5 + metric.decimals, metric.decimals,
                       metric.suffix, metric.unit, metric.unconfirmed.empty() ? "" : " (unconfirmed)");
}

std::string human_deviation(std::optional<double> percent) {
    return percent.value_or(0) == 0 ? "" : fmt::format("  ( +-{:6.2f}% )", percent.value_or(0));
}

std::string place_text(const Row& row, const Layout& layout) {
    const auto& [cpu, socket] = row.place;
    if (!cpu && !socket) return "";
    const int number = cpu.value_or(socket.value_or(0));
    if (layout.style == Layout::Style::json) {
        return cpu ? fmt::format(R"("cpu" : "{}", )", number)
                   : fmt::format(R"("socket" : "S{}", "aggregate-number" : {}, )", number, row.cpus);
    }
    if (layout.style == Layout::Style::separated) {
        return cpu ? fmt::format("CPU{1}{0}", layout.separator, number)
                   : fmt::format("S{1}{0}{2}{0}", layout.separator, number, row.cpus);
    }
    return cpu ? fmt::format("CPU{:<7} ", number) : fmt::format("S{:<5} {:4} ", number, row.cpus);
}

std::string human_row(const Row& row, const std::optional<Metric>& metric, std::size_t units,
                      const std::locale& locale) {
    const std::string metric_text = metric ? human_metric(*metric) : "";
    std::string text =
        fmt::format("{:>18} {:<{}} {:<{}}{:<{}}", value_text(row, decimals_of(row), locale), row.unit, units,
                    row.label, row.outcome == Outcome::counted ? 32 : 25, metric_text, metric_width);
    text += human_deviation(row.deviation);
    if (row.running != row.enabled) {
        text += fmt::format("  ({:.2f}%)", 100.0 * static_cast<double>(row.running.count()) /
                                               static_cast<double>(row.enabled.count()));
    }
    if (row.is_estimate() && row.margin && row.value > 0) {
        text += fmt::format("  +- {}%", fixed_text(100 * *row.margin / row.value, 2));
    }
    return text;
}

std::string separated_row(const Row& row, const std::optional<Metric>& metric, const std::string& separator) {
    const bool has_value = metric && metric->unavailable.empty();
    std::vector<std::string> fields{value_text(row, decimals_of(row)),
                                    row.unit,
                                    row.label,
                                    std::to_string(row.running.count()),
                                    whole_percent(row),
                                    has_value ? fmt::format("{:.{}f}", metric->value, metric->decimals) : "",
                                    metric ? metric->unit : ""};
    if (row.deviation) fields.insert(fields.begin() + 3, fmt::format("{:.2f}%", *row.deviation));
    return fmt::format("{}", fmt::join(fields, separator));
}

std::string json_text(const nlohmann::json& value) {
    return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// Written by hand around the strings, because the order, spacing and digits are perf's.
std::string json_members(const Row& row, const std::optional<Metric>& metric) {
    const std::string no_metric = row.outcome == Outcome::counted ? "(null)" : "";  // sic, in perf
    const std::string variance = row.deviation ? fmt::format(R"("variance" : {:.2f}, )", *row.deviation) : "";
    // Never 0. Scripts expect to convert it to a float, and later perfs quote this value too.
    const bool unavailable = metric && !metric->unavailable.empty();
    const std::string metric_value =
        unavailable ? R"("nan")" : fmt::format("{:f}", metric ? metric->value : 0);
    std::string text = fmt::format(
        R"("counter-value" : "{}", "unit" : {}, "event" : {}, {}"event-runtime" : {}, "pcnt-running" : {}, )"
        R"("metric-value" : {}, "metric-unit" : {})",
        value_text(row, 6), json_text(row.unit), json_text(row.label), variance, row.running.count(),
        whole_percent(row), metric_value, json_text(metric ? metric->unit : no_metric));
    if (row.is_estimate()) text += R"(, "margin" : )" + (row.margin ? fixed_text(*row.margin, 6) : "null");
    if (!row.reason.empty()) text += R"(, "reason" : )" + json_text(row.reason);
    if (!row.flags.empty()) text += R"(, "flags" : )" + json_text(row.flags);
    if (unavailable) text += R"(, "metric-reason" : )" + json_text(metric->unavailable);
    if (row.metric && !row.metric->flags.empty())
        text += R"(, "metric-flags" : )" + json_text(row.metric->flags);
    if (row.metric && !row.metric->pmus.empty())
        text += R"(, "metric-pmus" : )" + json_text(row.metric->pmus);
    if (metric && !metric->unconfirmed.empty())
        text += R"(, "metric-unconfirmed" : )" + json_text(metric->unconfirmed);
    return text;
}

std::string flag_warning(const std::string& flag) {
    if (flag != "stale") return explain_flag(flag, "this may be too low");
    return explain_flag(flag, "the latest counts are estimated") +
           " With -I they are left to a later interval.";
}

}  // namespace

std::string format_rows(const Table& table, const Layout& layout) {
    const std::string time = table.timestamp ? seconds_text(*table.timestamp) : "";
    const std::size_t units = unit_width(table.rows);
    std::string text;
    const auto metrics = metrics_of(table.rows, table.elapsed);
    for (auto next = metrics.begin(); const Row& row : table.rows) {
        const std::optional<Metric>& metric = *next++;
        switch (layout.style) {
            case Layout::Style::human:
                if (table.timestamp) text += fmt::format("{:>16} ", time);
                text += place_text(row, layout) + human_row(row, metric, units, layout.locale);
                break;
            case Layout::Style::separated:
                if (table.timestamp) text += fmt::format("{:>16}{}", time, layout.separator);
                text += place_text(row, layout) + separated_row(row, metric, layout.separator);
                break;
            case Layout::Style::json:
                text += table.timestamp ? fmt::format(R"({{"interval" : {}, )", time) : "{";
                text += place_text(row, layout) + json_members(row, metric) + '}';
                break;
        }
        text += '\n';
    }
    return text;
}

std::string format_heading(const std::string& subject) {
    return fmt::format("\n Performance counter stats for {}:\n\n", subject);
}

std::string format_footer(Duration elapsed, const std::optional<CpuTimes>& times) {
    std::string text = fmt::format("\n{:>18} seconds time elapsed\n\n", seconds_text(elapsed));
    if (!times) return text;
    return text + fmt::format("{:>18} seconds user\n{:>18} seconds sys\n\n\n", seconds_text(times->user),
                              seconds_text(times->system));
}

// Like perf, this shows two digits more than the error's first.
std::string format_mean_footer(Duration elapsed, double deviation) {
    const double seconds = std::chrono::duration<double>(elapsed).count();
    const double error = seconds * deviation / 100;
    const int decimals = error == 0 ? 9 : 2 + static_cast<int>(std::max(0.0, std::ceil(-std::log10(error))));
    return fmt::format("\n{1:18.{0}f} +- {2:.{0}f} seconds time elapsed{3}\n\n", decimals, seconds, error,
                       human_deviation(deviation));
}

std::string format_interval_heading(std::span<const Row> rows) {
    std::string_view place;
    if (!rows.empty() && rows.front().place.cpu) place = "CPU        ";
    if (!rows.empty() && rows.front().place.socket) place = "socket cpus ";
    return fmt::format("#{:>15} {}{:>18} {:>{}} events\n", "time", place, "counts", "unit", unit_width(rows));
}

std::vector<std::string> notes_on(std::span<const Row> rows, Layout::Style style) {
    if (style == Layout::Style::json) return {};

    // Rows with the same remark share a line.
    using Remark = std::pair<std::string, std::vector<std::string>>;
    std::vector<Remark> remarks;
    const bool names_repeat =
        std::ranges::any_of(rows, [](const Row& row) { return row.place != Place{} || row.metric; });
    const auto add = [&](const std::string& label, const std::string& text) {
        const auto same = std::ranges::find(remarks, text, &Remark::first);
        auto& labels =
            (same != remarks.end() ? *same : remarks.emplace_back(text, Remark::second_type{})).second;
        if (!names_repeat || std::ranges::count(labels, label) == 0) labels.push_back(label);
    };
    for (const Row& row : rows) {
        if (row.outcome == Outcome::not_counted) add(row.label, "not counted: " + row.reason);
        if (row.outcome == Outcome::not_supported && style == Layout::Style::human && !row.metric) {
            add(row.label, "not supported: " + row.reason);
        }
        if (row.outcome == Outcome::counted && !row.reason.empty()) add(row.label, "warning: " + row.reason);
        for (const auto& flag : row.flags)
            add(row.label, fmt::format("warning ({}): {}", flag, flag_warning(flag)));
        if (!row.metric) continue;
        const std::string name = row.metric->name();
        if (const auto result = row.metric->result(); !result.value) {
            add(name, "unavailable: " + result.reason);
            continue;
        }
        // Nothing else shows that a memory channel, say, is missing from the configuration.
        if (const auto& pmus = row.metric->pmus; !pmus.empty() && row.pmu.empty())
            add(name, fmt::format("from {} PMU{}: {}.", pmus.size(), pmus.size() == 1 ? "" : "s",
                                  fmt::join(pmus, ", ")));
        if (const std::string& doubt = row.metric->definition->unconfirmed; !doubt.empty())
            add(name, "unconfirmed formula: " + doubt);
        for (const auto& flag : row.metric->flags) {
            add(name,
                fmt::format(
                    "warning ({}): One of its counts is in doubt, so it may be wrong in either direction.",
                    flag));
        }
    }

    std::vector<std::string> notes;
    for (const auto& [text, labels] : remarks)
        notes.push_back(fmt::format("{}: {}", fmt::join(labels, ", "), text));
    return notes;
}

}  // namespace perfcore::cli
