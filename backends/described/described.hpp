#pragma once

#include "core/driver/probe.hpp"

namespace perfcore::described {

/// A memory-mapped PMU that a file describes. See docs/described.md.
DevicePmus probe(const Probe& probe);

}  // namespace perfcore::described
