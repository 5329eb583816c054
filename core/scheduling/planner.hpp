#pragma once

// After any change the planner decides afresh which groups should be on one PMU instance, in Linux's order:
// the CPU's pinned groups, the task's, the CPU's flexible groups, the task's. It touches no hardware. Under
// rotation it stops at the first group of a queue that does not fit, so its cost follows the counters and
// not the events.

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/common/managed_pmu.hpp"
#include "core/hardware/plan.hpp"
#include "core/scheduling/queue.hpp"

namespace perfcore {

class Reconciler;

/// The queues that compete for one instance: a CPU's, then those of the task on it. Either may be null.
using RankedQueues = std::array<Queues*, 2>;

struct Decision {
    Plan plan;
    /// Pinned groups that found no room, and so go to the error state.
    std::vector<SchedGroup*> refused;
    /// Flexible queues in which some group has to wait.
    std::vector<Queue*> overflowed;
    /// Whether an exclusive group has the PMU.
    bool claimed = false;
};

/// `reconciler` says where events are now, so that they are moved only if they must be. With multiplexing
/// off, `incumbents` are the flexible groups that go before all others.
Decision decide(const ManagedPmu& pmu, std::optional<Cpu> cpu, const RankedQueues& queues,
                const Reconciler& reconciler, std::span<SchedGroup* const> incumbents);

/// Whether events can run together on an otherwise empty instance.
bool can_ever_fit(const ManagedPmu& pmu, std::span<const Candidate> candidates);

}  // namespace perfcore
