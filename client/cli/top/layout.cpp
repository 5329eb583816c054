#include "client/cli/top/layout.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <sstream>

#include <fmt/format.h>

#include "base/text.hpp"
#include "client/cli/counting/flags.hpp"
#include "client/cli/counting/load.hpp"
#include "client/cli/inspect/describe.hpp"

namespace perfcore::cli::top {
namespace {

using Cells = std::vector<std::string>;

constexpr std::size_t gauge_width = 8;
constexpr std::size_t least_history = 8;
constexpr std::size_t least_name = 10;

/// All text passes through here, other users' event names included, so only printable ASCII is let by.
std::wstring printable(std::string_view text) {
    std::string safe;
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        safe += byte >= ' ' && byte <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
    }
    return {safe.begin(), safe.end()};
}

/// Names differ at both ends, in the PMU's number and in the event, so the middle goes.
std::wstring shortened(const std::wstring& name, std::size_t width) {
    if (name.size() <= width) return name;
    const std::size_t head = (width - 1) / 2;
    return name.substr(0, head) + L'~' + name.substr(name.size() - (width - 1 - head));
}

void add_wrapped(Screen& lines, std::string_view text, std::size_t columns) {
    std::wstring rest = printable(text);
    const std::size_t indent = std::min(rest.find_first_not_of(L' '), columns / 4);
    while (rest.size() > columns) {
        const std::size_t space = rest.rfind(L' ', columns);
        const bool between_words = space != std::wstring::npos && space > indent;
        lines.push_back({rest.substr(0, between_words ? space : columns)});
        rest = std::wstring(indent, L' ') + rest.substr(between_words ? space + 1 : columns);
    }
    lines.push_back({rest});
}

/// Aligns a name and its figures. Names are shortened to leave `spare` columns, and then the figures that do
/// not fit are left out whole, because a cut number reads as another.
std::vector<std::wstring> tabulated(const std::vector<Cells>& rows, std::size_t columns, std::size_t spare) {
    std::vector<std::size_t> widths(rows.front().size());
    for (const Cells& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i)
            widths[i] = std::max(widths[i], printable(row[i]).size());
    }
    std::size_t taken = spare;
    for (std::size_t i = 1; i < widths.size(); ++i) taken += widths[i] + 2;
    widths[0] = std::min(widths[0], std::max(columns - std::min(columns, taken), least_name));

    std::vector<std::wstring> lines;
    for (const Cells& row : rows) {
        std::wstring& line = lines.emplace_back(shortened(printable(row[0]), widths[0]));
        line.resize(widths[0], L' ');
        for (std::size_t i = 1; i < row.size() && line.size() + 2 + widths[i] <= columns; ++i) {
            const std::wstring cell = printable(row[i]);
            line += std::wstring(2 + widths[i] - cell.size(), L' ') + cell;
        }
    }
    return lines;
}

/// The latest rates, newest last, from zero to the highest of them.
std::wstring sparkline(const std::deque<std::optional<double>>& rates, std::size_t width, bool unicode) {
    const std::wstring_view levels = unicode ? L"▁▂▃▄▅▆▇" : L"_.-=+*#";
    const std::vector shown(rates.end() - static_cast<std::ptrdiff_t>(std::min(width, rates.size())),
                            rates.end());
    double highest = 0;
    for (const auto& rate : shown) highest = std::max(highest, rate.value_or(0));

    std::wstring line;
    for (const auto& rate : shown) {
        const double height = rate > 0 ? *rate / highest * static_cast<double>(levels.size() - 1) : 0;
        line += rate ? levels[static_cast<std::size_t>(std::lround(height))] : L'?';
    }
    return line;
}

std::string gauge(std::uint64_t used, std::uint64_t capacity) {
    const std::uint64_t filled =
        capacity == 0 ? 0 : (std::min(used, capacity) * gauge_width + capacity - 1) / capacity;
    return fmt::format("[{:.<{}}]", std::string(filled, '#'), gauge_width);
}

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
    const std::string unit = row.unit.empty() ? "" : ' ' + row.unit;
    return {row.label, fmt::format("{}{}/s", abbreviated(*event.rates.back()), unit), running_share(row),
            relative_margin(row)};
}

void add_events(Screen& lines, const std::vector<EventView>& events, const Viewport& viewport) {
    const std::size_t columns = viewport.size.columns;
    // The padding keeps the columns still while the numbers change.
    std::vector<Cells> rows{{"EVENT", "     RATE", " RUN", "  +-"}};
    std::ranges::transform(events, std::back_inserter(rows), event_cells);
    const auto table = tabulated(rows, columns, least_history + 2);
    const std::size_t history = columns - std::min(columns, table.front().size() + 2);
    const bool has_history = history >= least_history;

    lines.push_back({table.front() + (has_history ? L"  HISTORY" : L""), Line::Style::heading});
    for (std::size_t i = 0; i < events.size(); ++i) {
        const auto& [row, rates, yielded] = events[i];
        lines.push_back({table[i + 1]});
        if (has_history) lines.back().text += L"  " + sparkline(rates, history, viewport.unicode);
        if (yielded) continue;
        if (!row.reason.empty()) add_wrapped(lines, "  " + row.reason, columns);
        for (const auto& flag : row.flags) {
            const std::string_view effect = flag == "stale" ? "" : "the rate may be low";
            add_wrapped(lines, fmt::format("  {}: {}", flag, explain_flag(flag, effect)), columns);
        }
    }
}

std::string cgroup_cell(const Row& row) {
    const bool was_idle = row.from_counters && row.enabled == Duration::zero() && row.flags.empty() &&
                          (!row.lacking || row.lacking->state != proto::State::error);
    if (was_idle) return "0";
    if (row.outcome != Outcome::counted || !row.rate)
        return row.outcome == Outcome::not_supported ? "<not supported>" : "<not counted>";
    return fmt::format("{}{}{}/s{}", row.is_estimate() ? "~" : "", abbreviated(*row.rate),
                       row.unit.empty() ? "" : ' ' + row.unit, row.flags.empty() ? "" : "?");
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

void add_pmus(Screen& lines, const std::vector<PmuView>& pmus, std::size_t columns) {
    std::vector<Cells> rows{{"PMU", "COUNTERS", "WAIT", "WRITE BUDGET", "WRITES", "MUX"}};
    for (const PmuView& pmu : pmus) {
        if (pmu.status.policy.counters || !pmu.status.policy.write_limit.empty())
            rows.push_back(pmu_cells(pmu));
    }
    if (rows.size() == 1)
        return add_wrapped(lines, "The daemon limits no PMU's counters or writes.", columns);
    auto style = Line::Style::heading;
    for (auto& text : tabulated(rows, columns, 0))
        lines.push_back({std::move(text), std::exchange(style, Line::Style::plain)});
}

Screen body_of(const View& view, const Viewport& viewport) {
    const std::size_t columns = viewport.size.columns;
    Screen lines;
    if (!view.outage.empty()) {
        add_wrapped(lines, view.outage, columns);
        add_wrapped(lines, "Trying again every second.", columns);
    } else if (viewport.holders) {
        std::vector<proto::PmuStatus> pmus;
        for (const PmuView& pmu : view.pmus) pmus.push_back(pmu.status);
        std::istringstream text(describe_status(pmus));
        for (std::string line; std::getline(text, line);) add_wrapped(lines, line, columns);
    } else {
        if (!view.events.empty() || view.cgroup_events.empty()) add_events(lines, view.events, viewport);
        if (!view.cgroup_events.empty()) add_cgroups(lines, view, columns);
        if (std::ranges::any_of(view.events, &EventView::yielded))
            add_wrapped(lines, "<yielded>: Others need those counters. Name events with -e to compete.",
                        columns);
        lines.emplace_back();
        add_pmus(lines, view.pmus, columns);
        for (const auto& note : view.notes) add_wrapped(lines, note, columns);
    }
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

std::string abbreviated(double number) {
    constexpr std::string_view prefixes = "kMGTPE";
    std::size_t thousands = 0;
    for (; number >= 999.5 && thousands < prefixes.size(); ++thousands) number /= 1000;
    if (thousands == 0) return fmt::format("{:.3g}", number);
    const int decimals = number < 9.995 ? 2 : number < 99.95 ? 1 : 0;
    return fmt::format("{:.{}f}{}", number, decimals, prefixes[thousands - 1]);
}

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
        std::string keys = fmt::format("q quit  c {}", viewport.holders ? "rates" : "who holds the counters");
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
