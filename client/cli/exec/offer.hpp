#pragma once

// Which of the daemon's PMUs the command sees, and as what.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "client/cli/exec/notes.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::cli::exec {

struct OfferedPmu {
    proto::Pmu pmu;
    std::string name;  ///< the daemon's, unless the kernel has taken that
    std::uint32_t type = 0;
    std::vector<int> cpus;  ///< for each of `pmu.cpus`, the CPU of this machine that stands for it
};

using Offer = std::vector<OfferedPmu>;

inline const std::filesystem::path pmu_folder = "bus/event_source/devices";

/// Whether this folder of a sysfs tree is a PMU that an outer `perfcore exec` put there.
bool is_offered_pmu(const std::filesystem::path& folder);

/// The daemon's own PMUs, fitted in beside those of `sysfs`.
Offer make_offer(std::vector<proto::Pmu> pmus, const std::filesystem::path& sysfs, Notes& notes);

}  // namespace perfcore::cli::exec
