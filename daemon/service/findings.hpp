#pragma once

// What stands between this daemon and right counts or a limit that holds, each with its remedy.

#include <vector>

#include "daemon/service/service.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::daemon {

/// Logs those that follow from the policy in force.
void log_policy_findings(const Service& service);
void log_when_rotation_slows(Service& service);

/// All of them, as of now. A viewer learns only of the PMUs that it may count.
std::vector<proto::Finding> all_findings(Service& service, const Peer& viewer);

}  // namespace perfcore::daemon
