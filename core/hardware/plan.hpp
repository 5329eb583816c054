#pragma once

// A plan says which groups should be on one set of counters. It is only a wish: counts and running time
// follow what the reconciler has really programmed.

#include <vector>

#include "core/accounting/sched_group.hpp"

namespace perfcore {

/// A group that should run, with a counter for each member. That of a member from an unlimited PMU, such as a
/// software event, means nothing.
struct PlannedGroup {
    SchedGroup* group = nullptr;
    boost::container::small_vector<CounterIndex, 2> counters;
};

/// What should be on the hardware, most important first.
using Plan = std::vector<PlannedGroup>;

}  // namespace perfcore
