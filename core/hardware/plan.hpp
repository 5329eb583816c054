#pragma once

#include <vector>

#include "core/accounting/sched_group.hpp"

namespace perfcore {

/// A place that should run, with a counter for each slot of its lineup. That of a slot from another PMU than
/// the place's home, such as a software member, means nothing.
struct PlannedGroup {
    SchedGroup* group = nullptr;
    std::vector<CounterIndex> counters;
};

/// What should be on the hardware, most important first.
using Plan = std::vector<PlannedGroup>;

}  // namespace perfcore
