#pragma once

#include <string>

#include "daemon/service/service.hpp"

namespace perfcore::daemon {

/// What `perfcored --check` prints: each PMU's policy, where each value came from, and how fast it can
/// rotate.
std::string describe_policies(const Service& service);

}  // namespace perfcore::daemon
