#pragma once

// What the conversions of events and of metrics share.

#include <string>
#include <string_view>
#include <vector>

#include "client/cli/import/perf_tables.hpp"

namespace perfcore::cli::importer {

/// On one line, in quotes.
std::string toml_text(std::string_view text);
std::string toml_list(const std::vector<std::string>& texts);

/// What a file for this model begins with.
std::string heading_for(const Model& model);

/// The PMUs that its `Unit` stands for, as in an event string. Empty for the CPU's own.
std::string pmu_of(const Entry& entry);
std::string description_of(const Entry& entry);
/// Of a list, which offers a choice of registers, the first. 0 if the key is absent.
std::uint64_t number_at(const Entry& entry, std::string_view key);

/// Its `ScaleUnit`, such as "64Bytes" or "100%".
struct ScaleUnit {
    explicit ScaleUnit(const Entry& entry);

    double scale = 1;
    std::string unit;
};

}  // namespace perfcore::cli::importer
