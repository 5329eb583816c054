#pragma once

#include "core/driver/probe.hpp"

namespace perfcore::coresight {

/// One Arm CoreSight PMU, of any vendor. See docs/coresight.md.
DevicePmus probe(const Probe& probe);

}  // namespace perfcore::coresight
