#pragma once

#include "core/driver/probe.hpp"

namespace perfcore::thunderx2 {

/// One L3C, DMC or CCPI2 block of a Cavium/Marvell ThunderX2. See docs/thunderx2.md.
DevicePmus probe(const Probe& probe);

}  // namespace perfcore::thunderx2
