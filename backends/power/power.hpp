#pragma once

#include "core/driver/probe.hpp"

namespace perfcore::power {

/// The core PMU of POWER8, POWER9, POWER10 and Power11, named `cpu`. See docs/power.md.
DevicePmus probe(const Probe& probe);

}  // namespace perfcore::power
