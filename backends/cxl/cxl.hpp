#pragma once

#include "core/driver/probe.hpp"

namespace perfcore::cxl {

/// One CXL Performance Monitoring Unit (CPMU), as `cxl_pmu_memX.Y`.
DevicePmus probe(const Probe& probe);

}  // namespace perfcore::cxl
