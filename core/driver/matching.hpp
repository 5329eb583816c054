#pragma once

// The default answer to "do these events fit?": a bipartite matching of events to the counters that each
// may use. It finds an assignment whenever there is one.

#include <optional>
#include <span>
#include <vector>

#include "core/driver/pmu.hpp"

namespace perfcore {

/// Gives each candidate one of its allowed counters whenever that can be done at all. A newcomer takes the
/// lowest free counter, and moves others, along the shortest chain, only if none of its own is free.
std::optional<std::vector<CounterIndex>> match_counters(std::span<const Candidate> candidates);

}  // namespace perfcore
