#pragma once

#include "core/driver/probe.hpp"

namespace perfcore::intel_uncore {

/// A client package's MSR boxes, its memory controller, or one memory channel of each server socket.
DevicePmus probe(const Probe& probe);

}  // namespace perfcore::intel_uncore
