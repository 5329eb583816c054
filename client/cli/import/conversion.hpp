#pragma once

// Writes perf's entries as our files. Whatever would not be read back is left out, with the reason.

#include <span>
#include <string>
#include <vector>

#include "client/cli/import/perf_tables.hpp"

namespace perfcore::cli::importer {

struct Converted {
    std::string text;
    std::size_t found = 0;
    std::size_t written = 0;
    std::vector<std::string> remarks;
};

Converted convert_events(const Model& model, std::span<const Entry> entries);
Converted convert_metrics(const Model& model, std::span<const Entry> entries);

}  // namespace perfcore::cli::importer
