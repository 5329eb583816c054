// `perfcore list --json`, with the keys that perf has had since 6.2.

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "client/cli/inspect/describe.hpp"
#include "client/metrics/binding.hpp"

namespace perfcore::cli {

std::string list_as_json(const metrics::Catalog& catalog, client::Client& client, const std::string& pattern,
                         bool only_metrics) {
    auto list = nlohmann::ordered_json::array();
    for (const proto::Pmu& pmu : only_metrics ? std::vector<proto::Pmu>{} : client.list()) {
        const bool is_kernels = pmu.name == "software" || pmu.name == "tracepoint";
        const char* const type = !is_kernels              ? "Kernel PMU event"
                                 : pmu.name == "software" ? "Software event"
                                                          : "Tracepoint event";
        for (const proto::NamedEvent& event : pmu.events) {
            if (!selects(pattern, pmu.name) && !selects(pattern, event.name)) continue;
            auto& entry = list.emplace_back(nlohmann::ordered_json{
                {"Unit", pmu.name},
                {"EventName", is_kernels ? event.name : fmt::format("{}/{}/", pmu.name, event.name)},
                {"EventType", type}});
            if (!event.unit.empty() || event.scale != 1)
                entry["ScaleUnit"] = fmt::format("{}{}", event.scale, event.unit);
            if (!event.description.empty()) entry["BriefDescription"] = event.description;
            if (!event.encoding.empty()) entry["Encoding"] = fmt::format("{}/{}/", pmu.name, event.encoding);
        }
    }
    const auto is_wanted = [&](const std::string& name) { return selects(pattern, name); };
    const metrics::Resolver resolve = metrics::resolver_of(client);
    for (const metrics::Metric& metric : catalog.those(is_wanted, metrics::facts_of(client))) {
        for (const metrics::Instance& instance : metrics::bind_metric(metric, resolve)) {
            if (!instance.unavailable.empty()) continue;
            const metrics::Definition& definition = *instance.definition;
            list.push_back({{"MetricName", metric.name},
                            {"MetricExpr", definition.formula},
                            {"ScaleUnit", fmt::format("{}{}", definition.scale, definition.unit)},
                            {"BriefDescription", definition.about}});
            if (!definition.groups.empty())
                list.back()["MetricGroup"] = fmt::format("{}", fmt::join(definition.groups, ";"));
            break;
        }
    }
    return list.dump(1, '\t', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace perfcore::cli
