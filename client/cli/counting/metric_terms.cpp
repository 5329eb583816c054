#include "client/cli/counting/metric_terms.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "client/cli/counting/topdown.hpp"

namespace perfcore::cli {
namespace {

/// One definition of a metric on all of its PMUs.
struct BoundMetric {
    std::shared_ptr<const metrics::Definition> definition;
    std::vector<metrics::Matches> terms;
    std::vector<Selected> absent;  ///< a row for each PMU that cannot count it
    std::string incomplete;
    std::optional<std::size_t> first;  ///< where its terms are in the selection, once they are

    bool is_total() const { return definition->combine == metrics::Combine::total; }

    std::optional<std::size_t> find(const metrics::Matches& term) const {
        const auto same = std::ranges::find_if(terms, [&](const metrics::Matches& each) {
            return std::ranges::equal(each, term, {}, &proto::Match::event, &proto::Match::event);
        });
        return same != terms.end() ? std::optional<std::size_t>(same - terms.begin()) : std::nullopt;
    }
    bool has_all_of(const BoundMetric& other) const {
        return std::ranges::all_of(other.terms,
                                   [&](const metrics::Matches& term) { return find(term).has_value(); });
    }
};

/// `instances` are those of one definition, one for each PMU.
BoundMetric gathered(const std::vector<metrics::Instance>& instances) {
    BoundMetric bound{instances.front().definition};
    for (const metrics::Instance& instance : instances) {
        bound.terms.resize(std::max(bound.terms.size(), instance.events.size()));
        for (std::size_t i = 0; i < instance.events.size(); ++i)
            std::ranges::copy(instance.events[i], std::back_inserter(bound.terms[i]));
        if (instance.unavailable.empty()) continue;
        bound.incomplete =
            fmt::format("It cannot be counted on {}; --no-merge shows the other PMUs.", instance.pmu);
        const std::string& name = bound.definition->name;
        Selected absent{
            .row = {.label = instances.size() == 1 ? name : fmt::format("{} [{}]", name, instance.pmu),
                    .is_term = true,
                    .pmu = instance.pmu},
            .metric = ShownMetric{bound.definition}};
        absent.give_up(Outcome::not_supported, instance.unavailable);
        bound.absent.push_back(std::move(absent));
    }
    return bound;
}

std::vector<BoundMetric> bind_all(const std::vector<metrics::Metric>& wanted,
                                  const metrics::Resolver& resolve) {
    std::vector<BoundMetric> all;
    for (const metrics::Metric& metric : wanted) {
        const auto on_sockets = metrics::bind_metric(metric, resolve);
        for (const auto& definition : metric.definitions) {
            std::vector<metrics::Instance> instances;
            for (const metrics::Instance& instance : on_sockets) {
                const bool same_pmu = !instances.empty() && instances.back().pmu == instance.pmu;
                if (instance.definition == definition && !same_pmu) instances.push_back(instance);
            }
            if (!instances.empty()) all.push_back(gathered(instances));
        }
    }
    return all;
}

/// A CPU runs one group of topdown events at a time, so the metrics that have them are best off with one
/// between them. These have all their events, and are no metrics themselves.
std::vector<BoundMetric> topdown_unions(const std::vector<BoundMetric>& all) {
    std::map<std::string, std::pair<metrics::Definition, BoundMetric>> by_pmu;
    for (const BoundMetric& metric : all) {
        const auto has_topdown = [](const metrics::Matches& term) {
            return std::ranges::any_of(term, is_topdown);
        };
        if (!metric.is_total() || !metric.definition->grouped ||
            std::ranges::none_of(metric.terms, has_topdown))
            continue;
        auto& [definition, both] = by_pmu[metric.definition->pmu];
        for (std::size_t i = 0; i < metric.terms.size(); ++i) {
            if (both.find(metric.terms[i])) continue;
            both.terms.push_back(metric.terms[i]);
            definition.terms.push_back(metric.definition->terms[i]);
        }
    }
    std::vector<BoundMetric> unions;
    for (auto& [pmu, each] : by_pmu) {
        each.first.combine = metrics::Combine::total;
        unions.push_back({std::make_shared<const metrics::Definition>(std::move(each.first)),
                          std::move(each.second.terms)});
    }
    return unions;
}

/// The first of the largest that have all its events, which may be itself.
BoundMetric& lender_for(BoundMetric& metric, std::vector<BoundMetric>& all) {
    BoundMetric* lender = nullptr;
    for (BoundMetric& other : all) {
        const bool may_lend =
            metric.is_total() && other.is_total() && other.definition->grouped == metric.definition->grouped;
        if (may_lend && (lender == nullptr || other.terms.size() > lender->terms.size()) &&
            other.has_all_of(metric))
            lender = &other;
    }
    return lender != nullptr ? *lender : metric;
}

/// A row shows one metric, and must be for the same PMUs as one of its terms. False if there is no such row
/// left.
bool show_among(std::span<Selected> rows, const BoundMetric& metric, const BoundMetric& lender) {
    std::vector<std::size_t> places;
    for (const metrics::Matches& term : metric.terms) places.push_back(lender.find(term).value());
    std::vector<std::size_t> choices = places;
    for (std::size_t place = 0; place < lender.terms.size(); ++place) {
        if (std::ranges::equal(lender.terms[place], metric.terms.front(), {}, &proto::Match::pmu,
                               &proto::Match::pmu))
            choices.push_back(place);
    }
    const auto free = std::ranges::find_if(choices, [&](std::size_t place) { return !rows[place].metric; });
    if (free == choices.end()) return false;
    ShownMetric& shown = rows[*free].metric.emplace(ShownMetric{metric.definition, {}, metric.incomplete});
    for (const std::size_t place : places)
        shown.terms.push_back(static_cast<std::ptrdiff_t>(place) - static_cast<std::ptrdiff_t>(*free));
    return true;
}

std::map<std::string, std::string> watchdog_events(const metrics::Resolver& resolve,
                                                   const metrics::Facts& facts) {
    std::map<std::string, std::string> events;
    if (!facts.has("#nmi_watchdog") || !facts.has_event("cycles")) return events;
    for (const proto::Match& match : resolve("cycles")) {
        if (!match.uncore) events[match.pmu] = match.event;
    }
    return events;
}

}  // namespace

std::size_t append_terms(std::vector<Selected>& selection, const metrics::Definition& definition,
                         const std::vector<metrics::Matches>& terms, const metrics::Resolver& resolve,
                         const metrics::Facts& facts) {
    const bool is_total = definition.combine == metrics::Combine::total;
    const std::size_t first = selection.size();
    const std::size_t first_group = unused_group(selection);
    const auto watchdogs = is_total ? watchdog_events(resolve, facts) : std::map<std::string, std::string>{};
    std::map<std::vector<std::string>, std::size_t> groups;
    for (std::size_t i = 0; i < terms.size(); ++i) {
        const std::string& pmu =
            definition.pmu.empty() || terms[i].size() > 1 ? definition.pmu : terms[i].front().pmu;
        Selected term =
            selected_from(events::parse_event(definition.event_on(pmu, definition.terms[i])), terms[i]);
        std::vector<std::string> pmus;
        if (is_total) std::ranges::transform(terms[i], std::back_inserter(pmus), &proto::Match::pmu);
        if (definition.grouped)
            term.group = groups.try_emplace(pmus, first_group + groups.size()).first->second;
        term.watchdogs = watchdogs;
        term.serves_others = is_total;
        term.row.is_term = true;
        selection.push_back(std::move(term));
    }
    return first;
}

void append_metrics(std::vector<Selected>& selection, client::Client& client,
                    const std::vector<metrics::Metric>& wanted, const metrics::Facts& facts, bool merge) {
    const metrics::Resolver resolve = metrics::resolver_of(client);
    std::vector<BoundMetric> all = bind_all(wanted, resolve);
    const std::size_t asked_for = all.size();
    std::ranges::move(topdown_unions(all), std::back_inserter(all));

    const auto append = [&](const BoundMetric& bound) {
        return append_terms(selection, *bound.definition, bound.terms, resolve, facts);
    };
    for (BoundMetric& metric : std::span(all).first(asked_for)) {
        std::ranges::move(metric.absent, std::back_inserter(selection));
        if (metric.terms.empty()) continue;
        BoundMetric& lender = merge ? lender_for(metric, all) : metric;
        if (!lender.first) lender.first = append(lender);
        if (show_among(std::span(selection).subspan(*lender.first), metric, lender)) continue;
        const std::size_t own = append(metric);
        show_among(std::span(selection).subspan(own), metric, metric);
    }
}

}  // namespace perfcore::cli
