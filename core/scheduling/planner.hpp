#pragma once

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
    /// Pinned places that found no room, and so go to the error state.
    std::vector<SchedGroup*> refused;
    /// Flexible queues in which some place has to wait.
    std::vector<Queue*> overflowed;
    /// Whether an exclusive group has the PMU.
    bool claimed = false;
};

/// Decides afresh which places should be on an instance. It touches no hardware, and stops at the first
/// failure in a queue, so its cost follows the counters and not the events.
///
/// `reconciler` says where events are now, so that they are moved only if they must be. With multiplexing
/// off, `incumbents` are the flexible places that go before all others.
Decision decide(const ManagedPmu& pmu, std::optional<Cpu> cpu, const RankedQueues& queues,
                const Reconciler& reconciler, std::span<SchedGroup* const> incumbents);

/// Whether events can run together on an otherwise empty instance.
bool can_ever_fit(const ManagedPmu& pmu, std::span<const Candidate> candidates);

}  // namespace perfcore
