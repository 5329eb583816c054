#include "client/cli/counting/selection.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/format.h>

#include "client/cli/common/command.hpp"
#include "proto/events/generic_names.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::cli {
namespace {

/// "cpu-cycles" for `cycles` and for `cpu/cycles/`.
std::string main_generic_name(const events::EventSyntax& event) {
    auto generic = events::find_generic_name(event.head);
    if (!generic && event.terms && !event.terms->empty()) {
        generic = events::find_generic_name(event.terms->front().name);
    }
    return generic ? generic->names.front() : "";
}

Selected with_matches(Selected selected, std::vector<proto::Match> matches) {
    selected.row.unit = matches.front().unit;
    selected.row.fractional =
        std::ranges::any_of(matches, [](const auto& m) { return std::floor(m.scale) != m.scale; });
    if (matches.front().uncore) selected.row.generic.clear();
    selected.matches = std::move(matches);
    return selected;
}

bool is_pattern(const std::string& name) { return name.find_first_of("*?[") != std::string::npos; }

/// The tracepoints of a glob are different events, and counts in different units have no sum.
bool share_a_row(const events::EventSyntax& event, const std::vector<proto::Match>& matches) {
    const bool tracepoint_glob = event.head.find(':') != std::string::npos && is_pattern(event.head);
    return !tracepoint_glob && std::ranges::all_of(matches, [&](const auto& match) {
        return match.unit == matches.front().unit;
    });
}

/// As perf has it: the PMU takes the place of its pattern, or else follows in brackets.
std::string label_on(const std::string& pmu, const events::EventSyntax& event) {
    if (event.label) return *event.label;
    const bool head_is_pmu =
        event.terms &&
        (pmu.starts_with(event.head) || pmu.starts_with("uncore_" + event.head) || is_pattern(event.head));
    if (head_is_pmu) return pmu + event.typed.substr(event.typed.find('/'));
    return fmt::format("{} [{}]", event.typed, pmu);
}

Selected merged(Selected selected, const events::EventSyntax& event, std::vector<proto::Match> matches) {
    if (matches.size() > 1) {
        for (const auto& match : matches) selected.unmerged_labels.push_back(label_on(match.pmu, event));
    }
    return with_matches(std::move(selected), std::move(matches));
}

Row row_for(const events::EventSyntax& event) {
    return {.label = event.label.value_or(event.typed),
            .generic = main_generic_name(event),
            .exclude = event.modifiers.exclude(),
            .tool = find_tool_event(event.head),
            .percore = event.percore};
}

std::vector<Selected> select_event(client::Client& client, events::EventSyntax event) {
    Selected selected{.row = row_for(event)};
    if (selected.row.tool) {
        selected.row.unit = "ns";
        return {selected};
    }
    // A period would make it sample, and perf stat ignores it too.
    if (event.terms)
        std::erase_if(*event.terms, [](const events::Term& term) { return term.name == "period"; });

    std::vector<proto::Match> matches;
    try {
        matches = client.resolve(event.spelling());
    } catch (const client::Error& error) {
        if (error.unsupported()) {
            selected.give_up(Outcome::not_supported, error.what());
            return {selected};
        }
        if (error.code() == ENOENT || error.code() == EINVAL) throw UsageError("{}", error.what());
        throw;
    }
    if (share_a_row(event, matches)) return {merged(selected, event, std::move(matches))};

    std::vector<Selected> rows;
    for (const auto& match : matches) {
        selected.row.label = match.event;
        rows.push_back(with_matches(selected, {match}));
    }
    return rows;
}

std::vector<std::string> first_uncore_events(client::Client& client) {
    const auto needs_no_terms = [](const auto& event) {
        return event.encoding.find('?') == std::string::npos;
    };
    std::vector<std::string> names;
    for (const auto& pmu : client.list()) {
        if (!pmu.uncore) continue;
        const unsigned wanted = std::min(2U, pmu.counters.value_or(2));
        for (const auto& event : pmu.events | std::views::filter(needs_no_terms) | std::views::take(wanted)) {
            names.push_back(fmt::format("{}/{}/", pmu.name, event.name));
        }
    }
    return names;
}

}  // namespace

std::optional<ToolEvent> find_tool_event(std::string_view name) {
    if (name == "duration_time") return ToolEvent::duration_time;
    if (name == "user_time") return ToolEvent::user_time;
    return name == "system_time" ? std::optional(ToolEvent::system_time) : std::nullopt;
}

Selected selected_from(const events::EventSyntax& event, std::vector<proto::Match> matches) {
    // A label stands for what was typed, so that unmerged rows name their PMUs.
    return merged({.row = row_for(event)}, event.label ? events::EventSyntax{.typed = *event.label} : event,
                  std::move(matches));
}

std::size_t unused_group(const std::vector<Selected>& selection) {
    std::size_t group = 0;
    for (const Selected& each : selection) group = std::max(group, each.group.value_or(0) + 1);
    return group;
}

void append_selection(std::vector<Selected>& selection, std::vector<Selected> more) {
    const std::size_t first_group = unused_group(selection);
    for (Selected& selected : more) {
        if (selected.group) *selected.group += first_group;
        selection.push_back(std::move(selected));
    }
}

std::vector<Selected> select_events(client::Client& client, const std::vector<std::string>& lists) {
    std::vector<Selected> all;
    std::size_t groups = 0;
    for (std::size_t list = 0; list < lists.size(); ++list) {
        for (const auto& group : events::parse_event_list(lists[list])) {
            const auto number = group.braced ? std::optional(groups++) : std::nullopt;
            for (const auto& event : group.events) {
                for (Selected& selected : select_event(client, event)) {
                    selected.group = number;
                    selected.weak = group.weak;
                    selected.list = list;
                    all.push_back(std::move(selected));
                }
            }
        }
    }
    return all;
}

std::vector<Selected> select_default_events(client::Client& client, bool system_wide, bool emulated) {
    auto all = select_events(
        client, {system_wide ? "cpu-clock" : "task-clock", "context-switches,cpu-migrations,page-faults",
                 "cycles,instructions,branches,branch-misses"});
    for (Selected& selected : all) {
        // One short note then covers them all, as in most virtual machines it must.
        if (!selected.wants_counters()) selected.row.reason = "This machine has no PMU for that.";
    }
    if (!emulated) return all;

    std::erase_if(all, [](const Selected& selected) {
        return !selected.wants_counters() || selected.matches.front().uncore;
    });
    std::ranges::move(select_events(client, first_uncore_events(client)), std::back_inserter(all));
    if (all.empty())
        throw UsageError("This machine has no default events. Choose some from 'perfcore list' with -e.");
    return all;
}

}  // namespace perfcore::cli
