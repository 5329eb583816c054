#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backends/host/host_pmu.hpp"

namespace perfcore::host {

/// The PMUs under bus/event_source/devices, less software, tracepoint, kprobe, uprobe and breakpoint. A
/// malformed PMU, format or event is left out with a warning.
std::vector<PmuDescription> describe_sysfs_pmus(const std::filesystem::path& sysfs, const Machine& machine,
                                                std::vector<std::string>& warnings);

}  // namespace perfcore::host
