#pragma once

// The event names that perf knows on every machine. They are case-sensitive.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/events/catalog.hpp"

namespace perfcore::events {

/// Linux's generic hardware and cache events under their main names, for a CPU's own PMU.
std::vector<Alias> generic_cpu_aliases();

/// Linux's software events under their main names.
std::vector<Alias> software_aliases();

struct GenericName {
    bool software = false;           ///< or else a hardware or cache event
    std::vector<std::string> names;  ///< under which a PMU may offer it, the main name first
};

/// The event that a main name or a synonym stands for.
std::optional<GenericName> find_generic_name(std::string_view name);

/// The main names and common synonyms, for suggestions.
std::vector<std::string> generic_names();

}  // namespace perfcore::events
