#pragma once

// The host backend: the kernel's own PMUs, through perf_event_open.

#include <filesystem>
#include <string>
#include <vector>

#include "backends/host/kernel.hpp"
#include "core/driver/named_pmu.hpp"

namespace perfcore::host {

struct HostPmus {
    DevicePmus pmus;
    /// A sentence for each entry of sysfs that was skipped as malformed.
    std::vector<std::string> warnings;
};

/// `software`, `tracepoint` and then the PMUs in sysfs by name, less those whose configs are addresses. It
/// opens no event. The kernel, machine and clock must outlive the PMUs, their events and their timelines.
HostPmus discover(Kernel& kernel, const Machine& machine, const Clock& clock,
                  const std::filesystem::path& sysfs = "/sys");

}  // namespace perfcore::host
