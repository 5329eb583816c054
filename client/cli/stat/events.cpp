#include "client/cli/stat/events.hpp"

#include <algorithm>
#include <functional>

#include "base/cgroup.hpp"
#include "base/text.hpp"
#include "client/cli/counting/metric_terms.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::cli {
namespace {

void append_details(std::vector<Selected>& selection, client::Client& client, int detail) {
    std::vector<std::string> lists{
        "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
        "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
        "L1-dcache-prefetches,L1-dcache-prefetch-misses"};
    lists.resize(std::min(lists.size(), static_cast<std::size_t>(detail)));
    for (Selected& selected : select_events(client, lists)) {
        if (!selected.wants_counters()) selected.row.reason = "This machine has no PMU for that.";
        selection.push_back(std::move(selected));
    }
}

std::span<Selected> events_before(const StatOptions::AfterEvents& option, std::span<Selected> typed) {
    return {typed.begin(), std::ranges::lower_bound(typed, option.lists, {}, &Selected::list)};
}

void add_filters(std::span<Selected> typed, const StatOptions& options) {
    for (const auto& filter : options.filters) {
        const std::span before = events_before(filter, typed);
        for (Selected& each : before) {
            if (each.list != before.back().list) continue;
            if (each.matches.empty() || each.matches.front().pmu != "tracepoint")
                throw UsageError("--filter follows {}, which is no tracepoint.", quote(each.row.label));
            each.filter =
                each.filter.empty() ? filter.text : fmt::format("({}) && ({})", each.filter, filter.text);
        }
    }
}

// As in perf, the names of all -G go to the events in order, and an empty one skips an event. While there is
// only one name, it goes to every event so far.
void add_cgroups(std::vector<Selected>& selection, std::size_t typed, const StatOptions& options) {
    std::size_t next = 0;
    for (const auto& option : options.cgroups) {
        const std::span before = events_before(option, std::span(selection).first(typed));
        const auto names = split_at(',', option.text);
        for (const std::string_view name : names) {
            if (!name.empty()) blaming_usage([&] { return CgroupPath(name); });
        }
        const bool is_for_all = next == 0 && names.size() == 1 && !option.text.empty();
        for (Selected& each : selection) {
            const bool is_before = &each < before.data() + before.size();
            if (is_for_all && (is_before || each.row.is_term)) each.row.cgroup = option.text;
        }
        for (const std::string_view name : names) {
            if (!is_for_all && !name.empty() && next >= before.size())
                throw UsageError(
                    "-G has no event for the cgroup {}. Repeat the event, or use --for-each-cgroup.",
                    quote(name));
            if (!is_for_all && !name.empty()) before[next].row.cgroup = name;
            ++next;
        }
    }
}

/// For --all-user and --all-kernel, which override an event's own modifiers and leave its label alone.
void keep_to_one_mode(Selected& selected, bool user) {
    for (proto::Match& match : selected.matches) {
        events::EventSyntax event = events::parse_event(match.event);
        event.modifiers.user = event.modifiers.kernel = event.modifiers.hv = false;
        match.event = event.spelling();
    }
    selected.exclude = {user ? "kernel" : "user"};
    selected.row.exclude = {.user = !user, .kernel = user};
}

std::vector<Selected> in_each_cgroup(const std::vector<Selected>& events, const CgroupPattern& pattern,
                                     client::Client& client) {
    std::vector<Selected> selection;
    for (const std::string& name : pattern.names()) append_in_cgroup(selection, events, name, false);
    if (!pattern.names().empty()) return selection;
    const auto matching = pattern.select(client.cgroups());
    if (matching.empty())
        throw UsageError(
            "No cgroup that you may count matches --for-each-cgroup. Paths have no slash in front there.");
    for (const proto::Cgroup& cgroup : matching) append_in_cgroup(selection, events, name_of(cgroup), true);
    return selection;
}

}  // namespace

std::vector<Selected> select_for_stat(client::Client& client, const StatOptions& options, bool system_wide,
                                      bool emulated) {
    auto selection = select_events(client, options.event_lists);
    const std::size_t typed = selection.size();
    add_filters(selection, options);
    if (!options.metric_lists.empty()) {
        const auto facts =
            metrics::facts_of(client, system_wide ? std::optional(options.cpus) : std::nullopt);
        const auto wanted = blaming_usage(
            [&] { return metrics::Catalog(options.metric_files).select(options.metric_lists, facts); });
        append_metrics(selection, client, wanted, facts, options.merge_metrics);
    } else if (selection.empty() && !options.no_default_events) {
        selection = select_default_events(client, system_wide, emulated);
        if (options.each_cgroup) std::erase_if(selection, std::mem_fn(&Selected::is_uncore));
    }
    if (!options.no_default_events) append_details(selection, client, options.detail);
    add_cgroups(selection, typed, options);

    for (Selected& selected : selection) {
        if (options.only_user || options.only_kernel) keep_to_one_mode(selected, options.only_user);
        if (selected.row.is_term && !options.group_metrics) selected.group.reset();
        if (options.one_group && selected.wants_counters()) selected.group = 0;
    }
    return options.each_cgroup ? in_each_cgroup(selection, *options.each_cgroup, client) : selection;
}

}  // namespace perfcore::cli
