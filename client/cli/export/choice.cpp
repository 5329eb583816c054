#include "client/cli/export/choice.hpp"

#include <map>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "client/cli/common/command.hpp"
#include "client/cli/counting/metric_terms.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::cli::exporter {
namespace {

std::string spelling_of(const events::GroupSyntax& group) {
    std::vector<std::string> members;
    for (const auto& event : group.events) members.push_back(event.spelling());
    if (!group.braced) return members.front();
    return fmt::format("{{{}}}{}", fmt::join(members, ","), group.weak ? ":W" : "");
}

/// The groups and lone events that this daemon has.
std::vector<std::string> those_present(client::Client& client, const std::vector<std::string>& lists,
                                       std::vector<std::string>& notes) {
    std::vector<std::string> present;
    for (const auto& list : lists) {
        for (const auto& group : events::parse_event_list(list)) {
            try {
                select_events(client, {spelling_of(group)});
                present.push_back(spelling_of(group));
            } catch (const UsageError& error) {
                notes.emplace_back(error.what());
            }
        }
    }
    return present;
}

bool belongs_to(Share share, bool is_machines) {
    return share == Share::all || (share == Share::of_machine) == is_machines;
}

// The instances of one PMU, one for each socket, all have the events of the whole PMU.
void add_metric(Choice& choice, const metrics::Metric& metric, const metrics::Resolver& resolve,
                const metrics::Facts& facts, Share share) {
    const auto is_machines = [](const metrics::Matches& term) { return term.front().uncore; };
    std::map<std::string, std::size_t> first_terms;
    for (auto& instance : metrics::bind_metric(metric, resolve)) {
        if (!belongs_to(share, instance.events.empty() || std::ranges::any_of(instance.events, is_machines)))
            continue;
        const auto [first, is_new] = first_terms.try_emplace(instance.pmu, choice.selection.size());
        if (is_new) append_terms(choice.selection, *instance.definition, instance.events, resolve, facts);
        for (std::size_t i = 0; i < instance.events.size(); ++i) {
            const metrics::Definition& definition = *instance.definition;
            const auto name =
                events::parse_event(definition.event_on(definition.pmu, definition.terms[i])).label;
            if (name) choice.names.insert(*name);
            choice.selection[first->second + i].row.label = name.value_or(instance.events[i].front().event);
        }
        choice.metrics.push_back({std::move(instance), metric.name, first->second});
    }
}

}  // namespace

std::set<std::string> given_names(const std::vector<std::string>& event_lists) {
    std::set<std::string> names;
    for (const auto& list : event_lists) {
        for (const auto& group : events::parse_event_list(list)) {
            for (const auto& event : group.events) {
                if (event.label) names.insert(*event.label);
            }
        }
    }
    try {
        nlohmann::json(names).dump();
    } catch (const nlohmann::json::type_error&) {
        throw UsageError("A name= is not UTF-8, and Prometheus would reject every scrape. Choose another.");
    }
    return names;
}

Choice choose(client::Client& client, const std::vector<std::string>& event_lists,
              const metrics::Catalog& catalog, const std::vector<std::string>& metric_lists, Missing missing,
              Share share) {
    Choice choice{.names = given_names(event_lists)};
    choice.selection = select_events(
        client, missing == Missing::refuse ? event_lists : those_present(client, event_lists, choice.notes));
    std::erase_if(choice.selection, [&](const Selected& each) {
        return !belongs_to(share, each.matches.empty() || each.is_uncore());
    });
    choice.events = choice.selection.size();
    if (metric_lists.empty()) return choice;
    const metrics::Facts facts = metrics::facts_of(client);
    const metrics::Resolver resolve = metrics::resolver_of(client);
    for (const auto& metric : blaming_usage([&] { return catalog.select(metric_lists, facts); }))
        add_metric(choice, metric, resolve, facts, share);
    return choice;
}

}  // namespace perfcore::cli::exporter
