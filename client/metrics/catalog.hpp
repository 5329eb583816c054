#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/metrics/definition.hpp"

namespace perfcore::metrics {

inline constexpr std::string_view system_folder = "/etc/perfcored/metrics.d";

/// All that one name stands for.
struct Metric {
    std::string name;
    std::vector<std::shared_ptr<const Definition>> definitions;  ///< in the order read
};

/// The metrics that are known, whether or not this machine can count them.
class Catalog {
public:
    /// Reads the shipped metrics, then the *.toml of `folder` if it exists, then `files`. A file replaces
    /// what earlier ones define for the same name and `pmu`. Refuses a bad file with its line.
    explicit Catalog(const std::vector<std::string>& files = {},
                     const std::filesystem::path& folder = system_folder);

    /// Sorted by name.
    const std::vector<Metric>& all() const { return metrics_; }

    /// The metrics that comma-separated names or globs select, in any case, each once. Refuses a word that
    /// selects none with ENOENT.
    std::vector<Metric> select(const std::vector<std::string>& lists) const;

private:
    void add(const Setting& file);

    std::vector<Metric> metrics_;
};

}  // namespace perfcore::metrics
