#pragma once

#include "backends/described/registers.hpp"
#include "core/driver/probe.hpp"

namespace perfcore::described {

/// A device's registers, and the description of the version that it has turned out to be.
struct Opened {
    std::shared_ptr<const Description> description;
    Windows windows;
};

/// Opens the buses that a `[[device]]` gives. `typical` is `file` as it is for the ids' reset values.
Opened open_windows(const Probe& probe, const Setting& file, const Description& typical, Cpu cpu);

}  // namespace perfcore::described
