#pragma once

#include <memory>

#include "backends/device.hpp"
#include "core/base/clock.hpp"

namespace perfcore::software {

/// `cpu-clock`, `task-clock` and `dummy`, for a machine that has no kernel to provide them.
std::unique_ptr<NamedPmu> make_pmu(const Machine& machine, Clock& clock);

}  // namespace perfcore::software
