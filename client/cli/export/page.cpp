#include "client/cli/export/page.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

namespace perfcore::cli::exporter {
namespace {

prometheus::MetricFamily converted(const std::string& name, const Page::Family& family) {
    const bool counter = family.type == Page::Type::counter;
    prometheus::MetricFamily result{
        name, family.help, counter ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge};
    for (const auto& [labels, value] : family.samples) {
        prometheus::ClientMetric& sample = result.metric.emplace_back();
        for (const auto& [label, text] : labels) {
            if (!text.empty()) sample.label.push_back({label, text});
        }
        (counter ? sample.counter.value : sample.gauge.value) = value;
    }
    return result;
}

}  // namespace

std::string Page::text() const {
    std::vector<prometheus::MetricFamily> all;
    for (const auto& [name, family] : families) all.push_back(converted(name, family));
    return prometheus::TextSerializer().Serialize(all);
}

}  // namespace perfcore::cli::exporter
