#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/cli/inspect/describe.hpp"
#include "client/metrics/binding.hpp"
#include "proto/events/resolver.hpp"

namespace perfcore::cli {
namespace {

std::string metric_field(std::string_view name, std::string_view value) {
    return value.empty() ? "" : fmt::format("  {:<13}{}\n", name, value);
}

std::string definition_text(const metrics::Definition& definition, std::span<const metrics::Instance> all) {
    std::vector<std::string> pmus;
    std::vector<std::string> reasons;
    for (const metrics::Instance& instance : all) {
        if (instance.definition.get() != &definition) continue;
        const bool available = instance.unavailable.empty();
        auto& list = available ? pmus : reasons;
        const std::string& entry = available ? instance.pmu : instance.unavailable;
        if (!entry.empty() && std::ranges::count(list, entry) == 0) list.push_back(entry);
        for (const metrics::Matches& term :
             instance.pmu.empty() ? instance.events : decltype(instance.events){}) {
            const std::string pmu = term.size() > 1 ? events::family_of(term.front().pmu) : term.front().pmu;
            if (std::ranges::count(pmus, pmu) == 0) pmus.push_back(pmu);
        }
    }
    if (pmus.empty() && reasons.empty()) return "";

    std::string text = definition.name + '\n' + metric_field("about", definition.about) +
                       metric_field("groups", fmt::format("{}", fmt::join(definition.groups, ", "))) +
                       metric_field("unit", definition.unit) +
                       metric_field("pmus", fmt::format("{}", fmt::join(pmus, ", ")));
    for (const std::string& reason : reasons) text += metric_field("unavailable", reason);
    if (pmus.empty()) return text;

    text += metric_field("formula", trimmed(definition.formula));
    if (definition.scale != 1) text += metric_field("scale", fmt::format("{}", definition.scale));
    std::string_view name = "metrics";
    for (const auto& [variable, metric] : definition.uses)
        text += metric_field(std::exchange(name, ""), fmt::format("{} = {}", variable, metric));
    name = "events";
    for (const metrics::Term& term : definition.terms)
        text += metric_field(std::exchange(name, ""), fmt::format("{} = {}", term.variable, term.event));
    constexpr std::array ways{"sum", "average", "total"};
    return text + metric_field("combine", ways.at(static_cast<std::size_t>(definition.combine))) +
           metric_field("unconfirmed", definition.unconfirmed) +
           metric_field("defined in", definition.origin);
}

}  // namespace

std::string describe_metrics(const metrics::Catalog& catalog, client::Client& client,
                             const std::string& pattern) {
    std::vector<std::string> names;
    const auto is_wanted = [&](const std::string& name) {
        return selects(pattern, names.emplace_back(name));
    };
    const metrics::Resolver resolve = metrics::resolver_of(client);
    std::vector<std::string> sections;
    for (const metrics::Metric& metric : catalog.those(is_wanted, metrics::facts_of(client))) {
        const auto instances = metrics::bind_metric(metric, resolve);
        for (const auto& definition : metric.definitions) {
            if (auto text = definition_text(*definition, instances); !text.empty())
                sections.push_back(std::move(text));
        }
    }
    if (sections.empty()) {
        throw Refusal(ENOENT, "No metric matches {}.{} 'perfcore list metrics' shows them all.",
                      quote(pattern), did_you_mean(pattern, names));
    }
    return fmt::format("{}", fmt::join(sections, "\n"));
}

}  // namespace perfcore::cli
