#pragma once

// Tables of names for PMUs that lack them, from files in the format of docs/import.md or from our drivers.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/cpu_id.hpp"
#include "proto/events/catalog.hpp"

namespace perfcore::daemon {

struct EventTable {
    CpuFilter cpus;
    std::string pmu;                               ///< as in an event string; empty for the CPU's own PMUs
    std::map<std::string, events::Alias> aliases;  ///< by their names in lower case
};

/// Refuses a mistake with its line.
std::vector<EventTable> read_event_tables(const std::filesystem::path& file);

/// The names that our drivers have, for when the kernel drives the same PMUs.
std::vector<EventTable> tables_of_our_drivers();

}  // namespace perfcore::daemon
