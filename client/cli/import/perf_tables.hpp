#pragma once

// Reads tools/perf/pmu-events of Linux's source. Each architecture there has a mapfile.csv that leads from
// CPU ids to a folder of JSON files, and may have standard events that those refer to.

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/cpu_id.hpp"

namespace perfcore::cli::importer {

struct Model {
    std::string name;
    std::filesystem::path folder;
    std::filesystem::path architecture;  ///< the folder with its mapfile
    CpuFilter cpus;
};

/// The model with that name or CPU id, or else the one that `folder` is, or else that of `this_cpu`.
Model find_model(const std::filesystem::path& folder, const std::optional<std::string>& wanted,
                 const std::function<std::string()>& this_cpu);

/// One object of a JSON file: an event, a metric or both.
struct Entry {
    std::map<std::string, std::string> fields;

    bool has(const std::string& key) const { return fields.contains(key); }
    std::string operator[](const std::string& key) const { return has(key) ? fields.at(key) : ""; }
};

/// With the fields of the standard events filled in. Refuses a file that is not JSON.
std::vector<Entry> read_entries(const Model& model);

}  // namespace perfcore::cli::importer
