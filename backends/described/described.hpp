#pragma once

#include "core/driver/probe.hpp"

namespace perfcore::described {

/// A PMU that a file describes. See docs/described.md.
DevicePmus probe(const Probe& probe);

}  // namespace perfcore::described
