#pragma once

// When two clients' groups may count through one SchedGroup: their target, their pinned flag and their
// enabled members must be the same. An event whose behaviour depends on its own history, such as one that
// samples or inherits, never shares.

#include <cstddef>
#include <optional>

#include "core/scheduling/group.hpp"

namespace perfcore {

bool never_shares(const EventAttr& attr);

/// A hash that is equal for groups that may share. Nothing for one that may not.
std::optional<std::size_t> sharing_key_of(const Group& group);

/// Whether a group's live members are just what a SchedGroup counts.
bool may_share(const Group& group, const ManagedPmu* limited_pmu, const SchedGroup& sched);

}  // namespace perfcore
