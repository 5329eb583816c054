#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

namespace perfcore::cli::exporter {

/// As in Prometheus, an empty value is the same as no label.
using Labels = std::map<std::string, std::string>;

inline Labels with(Labels labels, const std::string& name, std::string value) {
    labels[name] = std::move(value);
    return labels;
}

inline Labels place_labels(std::string pmu, std::optional<int> socket) {
    return {{"pmu", std::move(pmu)}, {"socket", socket ? std::to_string(*socket) : ""}};
}

/// What a scrape returns.
struct Page {
    enum class Type { counter, gauge };
    struct Family {
        Type type = Type::gauge;
        std::string help;  ///< never users' text: it is not escaped
        std::map<Labels, double> samples;
    };

    void counter(const std::string& name, const std::string& help, const Labels& labels, double value) {
        families.try_emplace(name, Family{Type::counter, help}).first->second.samples[labels] = value;
    }
    void gauge(const std::string& name, const std::string& help, const Labels& labels, double value) {
        families.try_emplace(name, Family{Type::gauge, help}).first->second.samples[labels] = value;
    }

    /// In Prometheus's text format.
    std::string text() const;

    std::map<std::string, Family> families;
};

}  // namespace perfcore::cli::exporter
