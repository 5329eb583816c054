#pragma once

#include <optional>
#include <string>

#include "base/units.hpp"

namespace perfcore::host {

/// A kernel driver whose register writes have been counted, from config/kernel_drivers.toml.
struct KnownDriver {
    unsigned counters = 0;
    /// For one event.
    Writes start;
    Writes stop;
    Writes read;
};

std::optional<KnownDriver> known_driver_of(const std::string& pmu);

}  // namespace perfcore::host
