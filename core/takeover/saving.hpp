#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "core/scheduling/context_table.hpp"
#include "core/takeover/saved_core.hpp"

namespace perfcore {

using EventNumbers = std::unordered_map<const Event*, EventNumber>;

/// A saved core, and what its numbers stand for until the core next does anything.
struct CoreSnapshot {
    SavedCore saved;
    EventNumbers events;
    std::vector<const PmuEvent*> kernel_events;
    std::map<std::uint64_t, Ref<const Cgroup>> cgroups;
};

/// Changes nothing, so the daemon can go on if its successor fails. Call it between two operations.
CoreSnapshot take_snapshot(const std::deque<ManagedPmu>& pmus, const Budgets& budgets,
                           ContextTable& contexts);

}  // namespace perfcore
