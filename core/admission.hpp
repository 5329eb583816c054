#pragma once

// The checks of an open. Each refuses with Linux's errno, and they are made in Linux's order, so that a
// request with two faults is refused as Linux would refuse it. A group that passes can run on an otherwise
// empty PMU. No check writes a register.

#include <cstdint>

#include "base/machine.hpp"
#include "core/scheduling/event.hpp"

namespace perfcore {

void check_sample_period(std::uint64_t period);

/// The target that perf_event_open's `pid` and `cpu` name, where -1 is none.
Target find_target(const Machine& machine, int pid, int cpu);

/// What the PMU cannot do at all.
void check_restrictions(const PmuInfo& pmu, const EventAttr& attr);

/// The holder of a direct descriptor starts and stops its event unseen, so no policy could be kept.
void check_direct(const ManagedPmu& pmu, const EventAttr& attr);

void check_sibling(const Event& sibling, const Event& leader);

/// Tries an event that its driver has prepared, with the group that it is to join, on an empty PMU.
void check_fit(const Event& event, const Group* group);

}  // namespace perfcore
