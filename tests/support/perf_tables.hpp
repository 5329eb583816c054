#pragma once

// perf's own tables of events and metrics, which scripts/perf-tables unpacks, and what we make of them.

#include <cstdlib>
#include <filesystem>
#include <string>

#include "tests/support/needs.hpp"
#include "tests/support/process.hpp"

namespace perfcore::testing {

inline std::filesystem::path perf_tables(const std::string& version = "6.12") {
    const char* const folder = std::getenv("PERFCORE_PERF_TABLES");
    return std::filesystem::path(folder != nullptr ? folder : "") / version;
}

/// Returns what `perfcore import` printed.
inline std::string import_into(const std::filesystem::path& output, const std::string& model,
                               const std::filesystem::path& tables = perf_tables()) {
    const Finished finished =
        run({built("perfcore"), "import", tables, "--model", model, "--output", output});
    CAPTURE(finished.err);
    REQUIRE(finished.status == 0);
    return finished.out;
}

}  // namespace perfcore::testing

#define NEEDS_PERF_TABLES() \
    NEEDS(std::filesystem::exists(perf_tables()), "PERFCORE_PERF_TABLES=$(scripts/perf-tables).")
