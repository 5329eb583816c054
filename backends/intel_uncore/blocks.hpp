#pragma once

#include "core/driver/probe.hpp"

namespace perfcore::intel_uncore {

/// The CBo boxes, the ARB and the clock counter of a client part.
DevicePmus probe_package(const Probe& probe);
/// The free-running counters of a client part's memory controller.
DevicePmus probe_client_imc(const Probe& probe);
/// A Sandy Bridge-EP memory channel, with an instance for each socket.
DevicePmus probe_channel(const Probe& probe);

}  // namespace perfcore::intel_uncore
