#pragma once

#include <memory>

#include "base/clock.hpp"
#include "core/driver/named_pmu.hpp"

namespace perfcore::software {

/// `cpu-clock`, `task-clock` and `dummy`, for a machine that has no kernel to provide them.
std::unique_ptr<NamedPmu> make_pmu(const Machine& machine, Clock& clock);

}  // namespace perfcore::software
