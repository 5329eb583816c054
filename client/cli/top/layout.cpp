#include "client/cli/top/layout.hpp"

#include <algorithm>
#include <ranges>
#include <sstream>

#include <fmt/format.h>

#include "base/text.hpp"
#include "client/cli/counting/flags.hpp"
#include "client/cli/counting/load.hpp"
#include "client/cli/inspect/describe.hpp"
#include "client/cli/top/drawing.hpp"

namespace perfcore::cli::top {
namespace {

constexpr std::size_t least_history = 8;

/// Rounding never turns an estimate into an exact count, nor a short turn into none.
std::string running_share(const Row& row) {
    if (row.enabled == Duration::zero()) return "";
    if (row.running == row.enabled) return "100%";
    if (row.running == Duration::zero()) return "0%";
    const double percent = 100 * (std::chrono::duration<double>(row.running) / row.enabled);
    return percent < 1 ? "<1%" : fmt::format("{:.0f}%", std::min(percent, 99.0));
}

std::string relative_margin(const Row& row) {
    if (row.margin == 0) return "";
    if (!row.margin || row.value == 0) return "?";
    const auto percent = static_cast<double>(100 * *row.margin / row.value);
    return percent > 99 ? ">99%" : fmt::format("{:.1f}%", std::max(percent, 0.1));
}

Cells event_cells(const EventView& event) {
    const Row& row = event.row;
    if (row.outcome == Outcome::not_supported) return {row.label, "<not supported>", "", ""};
    if (event.yielded) return {row.label, "<yielded>", "", ""};
    if (row.outcome == Outcome::not_counted) return {row.label, "<not counted>", running_share(row), ""};
    if (event.rates.empty()) return {row.label, "...", "", ""};
    if (!event.rates.back()) return {row.label, "<not counted>", "", ""};
    return {row.label, with_unit(*event.rates.back(), row.unit + "/s"), running_share(row),
            relative_margin(row)};
}

/// A line of a table that has histories, and what is to be said under it.
struct Trend {
    Cells cells;
    const std::deque<std::optional<double>>* history = nullptr;
    std::vector<std::string> remarks;
};

void add_trends(Screen& lines, Cells heading, const std::vector<Trend>& trends, const Viewport& viewport) {
    const std::size_t columns = viewport.size.columns;
    std::vector<Cells> rows{std::move(heading)};
    std::ranges::transform(trends, std::back_inserter(rows), &Trend::cells);
    const auto table = tabulated(rows, columns, least_history + 2);
    const std::size_t history = columns - std::min(columns, table.front().size() + 2);
    const bool has_history = history >= least_history;

    lines.push_back({table.front() + (has_history ? L"  HISTORY" : L""), Line::Style::heading});
    for (std::size_t i = 0; i < trends.size(); ++i) {
        lines.push_back({table[i + 1]});
        if (has_history)
            lines.back().text += L"  " + sparkline(*trends[i].history, history, viewport.unicode);
        for (const std::string& remark : trends[i].remarks) add_wrapped(lines, "  " + remark, columns);
    }
}

std::vector<std::string> remarks_on(const std::string& reason, const std::set<std::string>& flags,
                                    std::string_view effect) {
    std::vector<std::string> remarks;
    if (!reason.empty()) remarks.push_back(reason);
    for (const auto& flag : flags)
        remarks.push_back(fmt::format("{}: {}", flag, explain_flag(flag, flag == "stale" ? "" : effect)));
    return remarks;
}

Trend trend_of(const EventView& event) {
    if (event.yielded) return {event_cells(event), &event.rates};
    return {event_cells(event), &event.rates,
            remarks_on(event.row.reason, event.row.flags, "the rate may be low")};
}

Trend metric_trend(const MetricView& metric) {
    const auto& [value, reason, margin] = metric.result;
    const std::string name = metric.name + (metric.unconfirmed ? " (unconfirmed)" : "");
    if (metric.yielded) return {{name, "<yielded>", ""}, &metric.values};
    if (!value)
        return {
            {name, reason.empty() ? "..." : "<unavailable>", ""}, &metric.values, remarks_on(reason, {}, "")};
    const std::string spread = margin == 0 ? "" : margin ? with_unit(*margin, metric.unit) : "?";
    return {{name, with_unit(*value, metric.unit), spread},
            &metric.values,
            remarks_on("", metric.flags, "it may be wrong")};
}

// The headings' padding keeps the columns still while the numbers change.
void add_rates(Screen& lines, const View& view, const Viewport& viewport) {
    std::vector<Trend> trends;
    std::ranges::transform(view.metrics, std::back_inserter(trends), metric_trend);
    if (!trends.empty())
        add_trends(lines, {"METRIC", "     VALUE", "  +-"}, std::exchange(trends, {}), viewport);

    for (const EventView& event : view.events) {
        if (viewport.terms || !event.row.is_term) trends.push_back(trend_of(event));
    }
    if (trends.empty() && (!lines.empty() || !view.cgroup_events.empty())) return;
    if (!lines.empty()) lines.emplace_back();
    add_trends(lines, {"EVENT", "     RATE", " RUN", "  +-"}, trends, viewport);
}

std::string cgroup_cell(const Row& row) {
    const bool was_idle = row.from_counters && row.enabled == Duration::zero() && row.flags.empty() &&
                          (!row.lacking || row.lacking->state != proto::State::error);
    if (row.metric) {
        const metrics::Result result = row.metric->result();
        if (!result.value) return was_idle ? "-" : "<unavailable>";
        return fmt::format("{}{}{}", result.margin != 0 ? "~" : "",
                           with_unit(*result.value, row.metric->definition->unit),
                           row.metric->flags.empty() ? "" : "?");
    }
    if (was_idle) return "0";
    if (row.outcome != Outcome::counted || !row.rate)
        return row.outcome == Outcome::not_supported ? "<not supported>" : "<not counted>";
    return fmt::format("{}{}{}", row.is_estimate() ? "~" : "", with_unit(*row.rate, row.unit + "/s"),
                       row.flags.empty() ? "" : "?");
}

/// The busiest by the first event come first.
void add_cgroups(Screen& lines, const View& view, std::size_t columns) {
    std::multimap<double, Cells, std::greater<>> by_rate;
    for (const auto& [path, cgroup] : view.cgroups) {
        Cells cells{path};
        std::ranges::transform(cgroup.rows, std::back_inserter(cells), cgroup_cell);
        cells.resize(view.cgroup_events.size() + 1, "...");
        by_rate.emplace(cgroup.rows.empty() ? 0 : cgroup.rows.front().rate.value_or(0), std::move(cells));
    }
    std::vector<Cells> rows{{"CGROUP"}};
    for (const std::string& event : view.cgroup_events) rows.front().push_back(fmt::format("{:>12}", event));
    for (auto& [rate, cells] : by_rate) rows.push_back(std::move(cells));
    auto style = Line::Style::heading;
    for (std::wstring& text : tabulated(rows, columns, 0))
        lines.push_back({std::move(text), std::exchange(style, Line::Style::plain)});

    const auto has_mark = [](const std::string& cell) {
        return cell.starts_with('~') || cell.ends_with('?');
    };
    if (std::ranges::any_of(
            rows, [&](const Cells& row) { return std::any_of(row.begin() + 1, row.end(), has_mark); }))
        add_wrapped(lines, "~ is an estimate, as the event was multiplexed. ? is in doubt.", columns);
    if (view.cgroups.empty()) add_wrapped(lines, "No cgroup that you may count matches.", columns);
    if (!view.cgroups_left_out.empty()) add_wrapped(lines, view.cgroups_left_out, columns);
}

Cells pmu_cells(const PmuView& pmu) {
    const proto::Policy& policy = pmu.status.policy;
    const Load load = load_of(pmu.status);
    Cells cells{pmu.status.name, "-", std::to_string(load.waiting_groups), "-", "-", policy.mux};
    if (const auto counters = policy.counters)
        cells[1] =
            fmt::format("{}/{} {}", load.counters_used, *counters, gauge(load.counters_used, *counters));
    if (const auto budget = load.budget) {
        cells[3] = fmt::format("{}/{} in {} {}", budget->used, budget->writes, format_duration(budget->per),
                               gauge(budget->used, budget->writes));
    }
    if (pmu.writes_per_second) cells[4] = abbreviated(*pmu.writes_per_second) + "/s";
    return cells;
}

bool is_idle(const PmuView& pmu) {
    return pmu.status.instances.empty() && pmu.writes_per_second.value_or(0) == 0;
}

void add_pmus(Screen& lines, const std::vector<PmuView>& pmus, std::size_t columns, bool with_idle) {
    std::vector<Cells> rows{{"PMU", "COUNTERS", "WAIT", "WRITE BUDGET", "WRITES", "MUX"}};
    std::size_t left_out = 0;
    for (const PmuView& pmu : pmus) {
        if (!pmu.status.policy.counters && pmu.status.policy.write_limit.empty()) continue;
        if (with_idle || !is_idle(pmu)) {
            rows.push_back(pmu_cells(pmu));
        } else {
            ++left_out;
        }
    }
    if (rows.size() == 1 && left_out == 0)
        return add_wrapped(lines, "The daemon limits no PMU's counters or writes.", columns);
    auto style = Line::Style::heading;
    for (auto& text : tabulated(rows, columns, 0))
        lines.push_back({std::move(text), std::exchange(style, Line::Style::plain)});
    if (left_out > 0) add_wrapped(lines, fmt::format("and {} idle", left_out), columns);
}

constexpr std::string_view help = R"(KEYS
  q            quit
  h, ?         show or leave this help
  e            show or hide the events that the metrics are computed from
  c            show who holds each counter, who waits and why
  Up, Down     scroll, as do PgUp, PgDn, Home and End

COLUMNS
  VALUE, RATE  over the last interval, scaled for multiplexing
  RUN          the share of that interval on a counter
  +-           the 95% margin of an estimate; ? if unknown, empty if exact
  HISTORY      from zero to the highest shown; ? where it was not counted
  COUNTERS     in use by all clients, on the PMU's fullest CPU or block
  WAIT         groups that are enabled and not on a counter
  WRITES       register writes, which the WRITE BUDGET limits

k, M and G are powers of 1000. <yielded> has left its counters to others.
'perfcore list metrics' shows each formula, and what is unconfirmed in it.)";

Screen rates_page(const View& view, const Viewport& viewport, bool with_idle_pmus) {
    const std::size_t columns = viewport.size.columns;
    Screen lines;
    add_rates(lines, view, viewport);
    if (!view.cgroup_events.empty()) add_cgroups(lines, view, columns);
    if (std::ranges::any_of(view.events, &EventView::yielded))
        add_wrapped(lines, "<yielded>: Others need those counters. Name it with -e or -M to compete.",
                    columns);
    lines.emplace_back();
    add_pmus(lines, view.pmus, columns, with_idle_pmus);
    for (const auto& note : view.notes) add_wrapped(lines, note, columns);
    return lines;
}

Screen body_of(const View& view, const Viewport& viewport) {
    std::string text;
    if (viewport.shown == Viewport::Page::help) {
        text = help;
    } else if (!view.outage.empty()) {
        text = view.outage + "\nTrying again every second.";
    } else if (viewport.shown == Viewport::Page::holders) {
        std::vector<proto::PmuStatus> pmus;
        for (const PmuView& pmu : view.pmus) pmus.push_back(pmu.status);
        text = describe_status(pmus);
    } else {
        Screen lines = rates_page(view, viewport, true);
        return lines.size() <= viewport.page() ? lines : rates_page(view, viewport, false);
    }
    Screen lines;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) add_wrapped(lines, line, viewport.size.columns);
    return lines;
}

/// What must not be missed comes first, where a narrow terminal still shows it.
std::string title_of(const View& view) {
    if (!view.outage.empty()) return "NO DAEMON  perfcore top";
    const bool emulated = std::ranges::any_of(view.pmus, [](const auto& pmu) { return pmu.status.emulated; });
    return fmt::format("{}perfcore top, every {}{}", emulated ? "EMULATED  " : "",
                       format_duration(view.interval),
                       emulated ? ". These are no real hardware's counts." : "");
}

}  // namespace

Frame lay_out(const View& view, const Viewport& viewport) {
    const auto [columns, rows] = viewport.size;
    if (columns == 0 || rows == 0) return {};
    const Screen body = body_of(view, viewport);
    const std::size_t shown = std::min(viewport.page(), body.size());

    Frame frame{.screen = {{printable(title_of(view)), Line::Style::bar}},
                .scroll = std::min(viewport.scroll, body.size() - shown)};
    std::copy_n(body.begin() + static_cast<std::ptrdiff_t>(frame.scroll), shown,
                std::back_inserter(frame.screen));
    frame.screen.resize(rows);
    if (rows > 1) {
        std::string keys = fmt::format("q quit  h help{}  c {}", view.metrics.empty() ? "" : "  e events",
                                       viewport.shown == Viewport::Page::holders ? "rates" : "counters");
        if (shown > 0 && shown < body.size()) {
            keys += fmt::format("  Up/Down scroll: lines {}-{} of {}", frame.scroll + 1, frame.scroll + shown,
                                body.size());
        }
        frame.screen.back() = {printable(keys), Line::Style::bar};
    }
    for (Line& line : frame.screen) line.text.resize(std::min(line.text.size(), columns));
    return frame;
}

}  // namespace perfcore::cli::top
