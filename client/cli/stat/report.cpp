#include "client/cli/stat/report.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <map>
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

/// For text whose only full stops are decimal points.
std::string localized(std::string text, const std::locale& locale) {
    std::ranges::replace(text, '.', std::use_facet<std::numpunct<char>>(locale).decimal_point());
    return text;
}

/// Other people name cgroups and threads, and must not be able to add a field or a line.
std::string escaped(std::string_view name, const Layout& layout) {
    std::string text;
    for (const char c : name) {
        const auto byte = static_cast<unsigned char>(c);
        const bool is_special = std::iscntrl(byte) != 0 || layout.separator.starts_with(c) ||
                                (c == '"' && !layout.separator.empty());
        text += is_special ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
    }
    return text;
}

std::string json_text(const nlohmann::json& value) {
    return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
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

std::string metric_value(const Metric& metric) {
    return fmt::format("{:.{}f}", metric.value, metric.decimals);
}

/// Rounding never makes an estimate look exact.
std::string margin_text(std::optional<double> margin) {
    return margin ? fmt::format("{:.3f}", std::max(*margin, 0.001)) : "?";
}

std::string human_metric(const Metric& metric, const std::locale& locale) {
    if (!metric.unavailable.empty()) return " # <unavailable> " + metric.unit;
    return fmt::format(
        " # {:>{}}{} {}{}{}", localized(metric_value(metric), locale), 5 + metric.decimals, metric.suffix,
        metric.unit, metric.margin != 0 ? " (+- " + localized(margin_text(metric.margin), locale) + ')' : "",
        metric.unconfirmed.empty() ? "" : " (unconfirmed)");
}

std::string human_deviation(std::optional<double> percent) {
    return percent.value_or(0) == 0 ? "" : fmt::format("  ( +-{:6.2f}% )", percent.value_or(0));
}

/// How perf prints one kind of place.
struct PlaceStyle {
    std::string_view key;
    std::string name;
    std::size_t width = 0;
    bool counts_cpus = false;
    std::string_view heading;
};

PlaceStyle style_of(const Row& row) {
    const auto& [cpu, socket, die, core, node, thread] = row.place;
    if (thread)
        return {"thread", fmt::format("{}-{}", row.comm, *thread), 0, false, "            comm-pid      "};
    if (cpu) return {"cpu", fmt::format("CPU{}", *cpu), 10, false, "CPU        "};
    if (node) return {"node", fmt::format("N{}", *node), 6, true, "node   cpus "};
    if (!socket) return {};
    if (!die) return {"socket", fmt::format("S{}", *socket), 6, true, "socket cpus "};
    if (!core) return {"die", fmt::format("S{}-D{}", *socket, *die), 12, true, "die          cpus "};
    const std::string name = fmt::format("S{}-D{}-C{}", *socket, *die, *core);
    return row.percore ? PlaceStyle{"core", name, 10, false, "CPU        "}
                       : PlaceStyle{"core", name, 15, true, "core            cpus "};
}

std::string place_text(const Row& row, const Layout& layout) {
    if (row.place == Place{}) return "";
    const auto [key, name, width, counts_cpus, heading] = style_of(row);
    if (layout.style == Layout::Style::json) {
        return fmt::format(R"("{}" : {}, {})", key,
                           json_text(row.place.cpu ? std::to_string(*row.place.cpu) : name),
                           counts_cpus ? fmt::format(R"("aggregate-number" : {}, )", row.cpus) : "");
    }
    if (layout.style == Layout::Style::separated) {
        return (row.place.thread ? fmt::format("{}-{}", escaped(row.comm, layout), *row.place.thread)
                                 : name) +
               layout.separator + (counts_cpus ? std::to_string(row.cpus) + layout.separator : "");
    }
    if (row.place.thread) return fmt::format("{:>16}-{:<8} ", escaped(row.comm, layout), *row.place.thread);
    return fmt::format("{:<{}} {}", name, width, counts_cpus ? fmt::format("{:4} ", row.cpus) : "");
}

/// What stands before a row's place.
std::string line_start(const Table& table, const Layout& layout) {
    const std::string time = table.timestamp ? seconds_text(*table.timestamp) : "summary";
    if (layout.style == Layout::Style::json)
        return table.timestamp ? fmt::format(R"({{"interval" : {}, )", time) : "{";
    if (layout.style == Layout::Style::human) return table.timestamp ? fmt::format("{:>16} ", time) : "";
    return table.timestamp || table.is_summary ? fmt::format("{:>16}{}", time, layout.separator) : "";
}

std::string human_row(const Row& row, const std::optional<Metric>& metric, std::size_t units,
                      const Layout& layout) {
    const std::string metric_text = metric ? human_metric(*metric, layout.locale) : "";
    const std::string cgroup = layout.has_cgroups ? ' ' + escaped(row.cgroup.value_or(""), layout) : "";
    std::string shares = human_deviation(row.deviation);
    if (row.running != row.enabled) {
        shares += fmt::format("  ({:.2f}%)", 100.0 * static_cast<double>(row.running.count()) /
                                                 static_cast<double>(row.enabled.count()));
    }
    if (row.is_estimate() && row.margin && row.value > 0)
        shares += fmt::format("  +- {}%", fixed_text(100 * *row.margin / row.value, 2));
    return fmt::format("{:>18} {:<{}} {:<{}}{}{:<{}}{}", value_text(row, decimals_of(row), layout.locale),
                       row.unit, units, row.label, row.outcome == Outcome::counted ? 32 : 25, cgroup,
                       metric_text, metric_width, localized(shares, layout.locale));
}

std::string separated_row(const Row& row, const std::optional<Metric>& metric, const Layout& layout) {
    const bool has_value = metric && metric->unavailable.empty();
    std::vector<std::string> fields{
        value_text(row, decimals_of(row)),   row.unit,           row.label,
        std::to_string(row.running.count()), whole_percent(row), has_value ? metric_value(*metric) : "",
        metric ? metric->unit : ""};
    if (row.deviation) fields.insert(fields.begin() + 3, fmt::format("{:.2f}%", *row.deviation));
    if (layout.has_cgroups) fields.insert(fields.begin() + 3, escaped(row.cgroup.value_or(""), layout));
    return fmt::format("{}", fmt::join(fields, layout.separator));
}

/// Written by hand around the strings, because the order, spacing and digits are perf's.
std::string json_members(const Row& row, const std::optional<Metric>& metric, const Layout& layout) {
    const std::string no_metric = row.outcome == Outcome::counted ? "(null)" : "";  // sic, in perf
    std::string after_event =
        layout.has_cgroups ? R"("cgroup" : )" + json_text(row.cgroup.value_or("")) + ", " : "";
    if (row.deviation) after_event += fmt::format(R"("variance" : {:.2f}, )", *row.deviation);
    // Never 0. Scripts expect to convert it to a float, and later perfs quote this value too.
    const bool unavailable = metric && !metric->unavailable.empty();
    const std::string metric_number =
        unavailable ? R"("nan")" : fmt::format("{:f}", metric ? metric->value : 0);
    std::string text = fmt::format(
        R"("counter-value" : "{}", "unit" : {}, "event" : {}, {}"event-runtime" : {}, "pcnt-running" : {}, )"
        R"("metric-value" : {}, "metric-unit" : {})",
        value_text(row, 6), json_text(row.unit), json_text(row.label), after_event, row.running.count(),
        whole_percent(row), metric_number, json_text(metric ? metric->unit : no_metric));
    if (row.is_estimate()) text += R"(, "margin" : )" + (row.margin ? fixed_text(*row.margin, 6) : "null");
    if (!row.reason.empty()) text += R"(, "reason" : )" + json_text(row.reason);
    if (!row.flags.empty()) text += R"(, "flags" : )" + json_text(row.flags);
    if (unavailable) text += R"(, "metric-reason" : )" + json_text(metric->unavailable);
    if (metric && metric->margin != 0)
        text += R"(, "metric-margin" : )" + (metric->margin ? fmt::format("{:f}", *metric->margin) : "null");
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

/// The columns of --metric-only.
class MetricColumns {
public:
    explicit MetricColumns(std::span<const Row> rows) {
        std::vector<std::string> pmus;
        for (const Row& row : rows) {
            auto heading = metric_heading(row);
            if (!heading || !indices_.try_emplace(key_of(row), headings.size()).second) continue;
            headings.push_back(row.cgroup ? *heading + " in " + *row.cgroup : *heading);
            pmus.push_back(row.pmu.empty() && row.metric ? row.metric->definition->pmu : row.pmu);
        }
        // Each kind of CPU, say, has its own value under one name, and JSON would keep only one.
        const std::vector<std::string> plain = headings;
        for (std::size_t i = 0; i < plain.size(); ++i) {
            if (!pmus[i].empty() && std::ranges::count(plain, plain[i]) > 1)
                headings[i] += " [" + pmus[i] + ']';
        }
    }

    std::optional<std::size_t> column_of(const Row& row) const {
        const auto found = indices_.find(key_of(row));
        return found != indices_.end() ? std::optional(found->second) : std::nullopt;
    }
    static std::size_t width_of(const std::string& heading) {
        return std::max<std::size_t>(heading.size(), 20);
    }

    std::vector<std::string> headings;

private:
    using Key = std::array<std::string, 4>;
    static Key key_of(const Row& row) {
        return {row.label, row.pmu, row.cgroup.value_or(""),
                row.metric ? row.metric->name() + row.metric->definition->pmu : ""};
    }

    std::map<Key, std::size_t> indices_;
};

}  // namespace

std::string format_rows(const Table& table, const Layout& layout) {
    const std::string start = line_start(table, layout);
    const std::size_t units = unit_width(table.rows);
    std::string text;
    const auto metrics = metrics_of(table.rows, table.elapsed);
    for (auto next = metrics.begin(); const Row& row : table.rows) {
        const std::optional<Metric>& metric = *next++;
        text.append(start) += place_text(row, layout);
        switch (layout.style) {
            case Layout::Style::human: text += human_row(row, metric, units, layout); break;
            case Layout::Style::separated: text += separated_row(row, metric, layout); break;
            case Layout::Style::json: text.append(json_members(row, metric, layout)) += '}'; break;
        }
        text += '\n';
    }
    return text;
}

std::string format_metric_heading(const Table& table, const Layout& layout) {
    if (layout.style == Layout::Style::json || table.rows.empty()) return "";
    const PlaceStyle place = style_of(table.rows.front());
    const bool is_human = layout.style == Layout::Style::human;
    std::string text = !table.timestamp ? ""
                       : is_human       ? fmt::format("#{:>15} ", "time")
                                        : " time" + layout.separator;
    if (is_human) {
        text += fmt::format("{:<{}}", table.timestamp ? place.heading : "",
                            place_text(table.rows.front(), layout).size());
    } else if (!place.key.empty()) {
        text +=
            std::string(place.key) + layout.separator + (place.counts_cpus ? "cpus" + layout.separator : "");
    }
    for (const MetricColumns columns(table.rows); const std::string& heading : columns.headings) {
        text += is_human ? fmt::format("{:>{}} ", escaped(heading, layout), MetricColumns::width_of(heading))
                         : escaped(heading, layout) + layout.separator;
    }
    return text + '\n';
}

std::string format_metric_lines(const Table& table, const Layout& layout) {
    const MetricColumns columns(table.rows);
    const auto metrics = metrics_of(table.rows, table.elapsed);
    std::map<Place, std::pair<const Row*, std::vector<const Metric*>>> lines;
    for (auto metric = metrics.begin(); const Row& row : table.rows) {
        auto& cells = lines.try_emplace(row.place, &row, columns.headings.size()).first->second.second;
        if (const auto column = columns.column_of(row); column && *metric && (*metric)->unavailable.empty())
            cells[*column] = &**metric;
        ++metric;
    }

    std::string text;
    for (const auto& [place, line] : lines) {
        text += line_start(table, layout) + place_text(*line.first, layout);
        for (auto heading = columns.headings.begin(); const Metric* cell : line.second) {
            const std::string value = cell != nullptr ? metric_value(*cell) : "";
            if (layout.style == Layout::Style::human) {
                text += fmt::format(
                    "{:>{}} ",
                    localized(value, layout.locale) + std::string(cell != nullptr ? cell->suffix : ""),
                    MetricColumns::width_of(*heading));
            } else {
                text += layout.style == Layout::Style::json
                            ? fmt::format(R"({} : "{}", )", json_text(*heading), value)
                            : value + layout.separator;
            }
            ++heading;
        }
        if (layout.style == Layout::Style::json)
            text.erase(text.size() - (text.ends_with(", ") ? 2 : 0)) += '}';
        text += '\n';
    }
    return text;
}

std::string format_details(const Table& table) {
    std::string text;
    for (const Row& row : table.rows) {
        text += row.outcome == Outcome::not_supported
                    ? fmt::format("{} event is not supported. {}\n", row.label, row.reason)
                    : fmt::format("{}: {} {} {}\n", row.label, fixed_text(row.unscaled / row.scale, 0),
                                  row.enabled.count(), row.running.count());
    }
    return text;
}

std::string format_heading(const std::string& subject) {
    return fmt::format("\n Performance counter stats for {}:\n\n", subject);
}

std::string format_footer(Duration elapsed, const std::optional<CpuTimes>& times, const std::locale& locale) {
    std::string text = fmt::format("\n{:>18} seconds time elapsed\n\n", seconds_text(elapsed));
    if (times)
        text += fmt::format("{:>18} seconds user\n{:>18} seconds sys\n\n\n", seconds_text(times->user),
                            seconds_text(times->system));
    return localized(text, locale);
}

// Like perf, this shows two digits more than the error's first.
std::string format_mean_footer(Duration elapsed, double deviation, std::span<const Duration> runs,
                               const std::locale& locale) {
    const auto in_seconds = [](Duration time) { return std::chrono::duration<double>(time).count(); };
    const double mean = in_seconds(elapsed);
    const double error = mean * deviation / 100;
    const int decimals = error == 0 ? 9 : 2 + static_cast<int>(std::max(0.0, std::ceil(-std::log10(error))));
    const std::string result = fmt::format("{1:18.{0}f} +- {2:.{0}f} seconds time elapsed{3}\n\n", decimals,
                                           mean, error, human_deviation(deviation));
    if (runs.empty()) return localized('\n' + result, locale);

    const std::string indent = result.substr(0, result.find_first_not_of(' '));
    std::string text = '\n' + indent + "# Table of individual measurements:\n";
    for (const Duration run : runs) {
        const double above = in_seconds(run) - mean;
        const double bar =
            1 + (run > Duration::zero() ? std::min(std::abs(20 * above / in_seconds(run)), 200.0) : 0);
        text += fmt::format("{1:18.{0}f} ({2:+.{0}f}) {3}\n", decimals, in_seconds(run), above,
                            std::string(static_cast<std::size_t>(bar), '#'));
    }
    return localized(text + '\n' + indent + "# Final result:\n" + result, locale);
}

std::string format_interval_heading(std::span<const Row> rows) {
    return fmt::format("#{:>15} {}{:>18} {:>{}} events\n", "time",
                       rows.empty() ? "" : style_of(rows.front()).heading, "counts", "unit",
                       unit_width(rows));
}

std::vector<std::string> notes_on(std::span<const Row> rows, Layout::Style style) {
    if (style == Layout::Style::json) return {};

    // Rows with the same remark share a line.
    using Remark = std::pair<std::string, std::vector<std::string>>;
    std::vector<Remark> remarks;
    const bool names_repeat = std::ranges::any_of(
        rows, [](const Row& row) { return row.place != Place{} || row.metric || row.cgroup; });
    const auto add = [&](const std::string& label, const std::string& text) {
        const auto same = std::ranges::find(remarks, text, &Remark::first);
        auto& labels =
            (same != remarks.end() ? *same : remarks.emplace_back(text, Remark::second_type{})).second;
        if (!names_repeat || std::ranges::count(labels, label) == 0) labels.push_back(label);
    };
    for (const Row& row : rows) {
        // It is no news that a thread or a cgroup can be idle.
        const bool was_idle = (row.place.thread || row.cgroup) && row.enabled == Duration::zero() &&
                              row.lacking && row.lacking->state != proto::State::error;
        if (row.outcome == Outcome::not_counted && !was_idle) add(row.label, "not counted: " + row.reason);
        if (row.outcome == Outcome::not_supported && style == Layout::Style::human && !row.metric) {
            add(row.label, "not supported: " + row.reason);
        }
        if (row.outcome == Outcome::counted && !row.reason.empty()) add(row.label, "warning: " + row.reason);
        for (const auto& flag : row.flags)
            add(row.label, fmt::format("warning ({}): {}", flag, flag_warning(flag)));
        if (!row.metric) continue;
        const std::string name = row.metric->name();
        const metrics::Result result = row.metric->result();
        if (!result.value) {
            add(name, "unavailable: " + result.reason);
            continue;
        }
        if (style == Layout::Style::separated && result.margin != 0)
            add(name, "estimated from multiplexed events; -j gives its margin.");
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
