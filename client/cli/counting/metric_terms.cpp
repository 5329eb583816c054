#include "client/cli/counting/metric_terms.hpp"

#include <algorithm>

#include <fmt/format.h>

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

    /// Where each of another's terms is among these, if all are.
    std::optional<std::vector<std::size_t>> find_all(const BoundMetric& other) const {
        std::vector<std::size_t> places;
        for (const metrics::Matches& wanted : other.terms) {
            const auto same = std::ranges::find_if(terms, [&](const metrics::Matches& each) {
                return std::ranges::equal(each, wanted, {}, &proto::Match::event, &proto::Match::event);
            });
            if (same == terms.end()) return std::nullopt;
            places.push_back(static_cast<std::size_t>(same - terms.begin()));
        }
        return places;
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

/// The first of the largest that have all its events, which may be itself.
BoundMetric& lender_for(BoundMetric& metric, std::vector<BoundMetric>& all) {
    BoundMetric* lender = nullptr;
    for (BoundMetric& other : all) {
        const bool may_lend =
            metric.is_total() && other.is_total() && other.definition->grouped == metric.definition->grouped;
        if (may_lend && (lender == nullptr || other.terms.size() > lender->terms.size()) &&
            other.find_all(metric))
            lender = &other;
    }
    return lender != nullptr ? *lender : metric;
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
        if (is_total) term.watchdogs = watchdog_events(resolve, facts);
        term.row.is_term = true;
        selection.push_back(std::move(term));
    }
    return first;
}

void append_metrics(std::vector<Selected>& selection, client::Client& client,
                    const std::vector<metrics::Metric>& wanted, const metrics::Facts& facts, bool merge) {
    const metrics::Resolver resolve = metrics::resolver_of(client);
    std::vector<BoundMetric> all = bind_all(wanted, resolve);

    // A row shows one metric, so this fails if all of the terms that it needs show others.
    const auto show_among = [&](const BoundMetric& metric, const BoundMetric& lender, std::size_t first) {
        const std::vector<std::size_t> places = lender.find_all(metric).value();
        const auto free =
            std::ranges::find_if(places, [&](std::size_t place) { return !selection[first + place].metric; });
        if (free == places.end()) return false;
        ShownMetric shown{metric.definition, {}, metric.incomplete};
        for (const std::size_t place : places)
            shown.terms.push_back(static_cast<std::ptrdiff_t>(place) - static_cast<std::ptrdiff_t>(*free));
        selection[first + *free].metric = std::move(shown);
        return true;
    };
    for (BoundMetric& metric : all) {
        std::ranges::move(metric.absent, std::back_inserter(selection));
        if (metric.terms.empty()) continue;
        BoundMetric& lender = merge ? lender_for(metric, all) : metric;
        if (!lender.first)
            lender.first = append_terms(selection, *lender.definition, lender.terms, resolve, facts);
        if (!show_among(metric, lender, *lender.first))
            show_among(metric, metric,
                       append_terms(selection, *metric.definition, metric.terms, resolve, facts));
    }
}

}  // namespace perfcore::cli
