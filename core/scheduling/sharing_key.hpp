#pragma once

// When groups may share a place.

#include <cstddef>
#include <optional>

#include "core/scheduling/group.hpp"

namespace perfcore {

bool never_shares(const EventAttr& attr);

/// A hash that is equal for groups that may share. Nothing for one that may not.
std::optional<std::size_t> sharing_key_of(const Group& group);

/// Whether a group's live members are just what another group's place counts.
bool may_share(const Group& group, const ManagedPmu* limited_pmu, const SchedGroup& sched);

}  // namespace perfcore
