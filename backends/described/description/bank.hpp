#pragma once

// Internal to the parser.

#include "backends/described/description/layout.hpp"

namespace perfcore::described {

/// As many as the core can schedule on one PMU.
constexpr unsigned most_counters = 128;

/// Adds the counters of one `[[bank]]` to a description that has its vocabulary.
void read_bank(const Setting& table, Layout& layout, Description& description);

}  // namespace perfcore::described
