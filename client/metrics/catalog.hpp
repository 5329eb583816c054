#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/cpu_id.hpp"
#include "client/metrics/definition.hpp"
#include "client/metrics/facts.hpp"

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
    /// Reads the shipped metrics, then the *.toml of `folder` if it exists, then `files`, which may be
    /// folders too. Refuses a bad file with its line.
    explicit Catalog(const std::vector<std::string>& files = {},
                     const std::filesystem::path& folder = system_folder);

    /// The metrics that comma-separated names, groups or globs select on a machine, in any case, each once. A
    /// file replaces what earlier ones define for the same name and `pmu`. Refuses a word that selects none
    /// with ENOENT.
    std::vector<Metric> select(const std::vector<std::string>& lists, const Facts& facts = {}) const;

    /// Those with a name or a group that `is_wanted`, sorted by name.
    std::vector<Metric> those(const std::function<bool(const std::string&)>& is_wanted,
                              const Facts& facts) const;

private:
    struct File {
        std::string name;
        CpuFilter cpus;
        std::vector<Definition> definitions;
    };
    class Index;

    std::vector<File> files_;
};

}  // namespace perfcore::metrics
