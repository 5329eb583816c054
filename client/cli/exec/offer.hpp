#pragma once

// Which of the daemon's PMUs the command sees, and as what.

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "client/cli/exec/notes.hpp"
#include "client/preload/wire.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::cli::exec {

struct OfferedPmu {
    proto::Pmu pmu;
    std::string name;  ///< the daemon's, unless the kernel has taken that
    std::uint32_t type = 0;
    std::vector<int> cpus;  ///< for each of `pmu.cpus`, the CPU of this machine that stands for it

    /// Whether it has the name and type of a PMU in the kernel's own sysfs.
    bool stands_for_kernels() const { return type < preload::first_type; }
};

using Offer = std::vector<OfferedPmu>;

inline const std::filesystem::path pmu_folder = "bus/event_source/devices";

/// Whether this folder of a sysfs tree is a PMU that an outer `perfcore exec` put there.
bool is_offered_pmu(const std::filesystem::path& folder);

/// The daemon's own PMUs, fitted in beside those of `sysfs`, and then those of `sysfs` that it counts on.
Offer make_offer(const std::vector<proto::Pmu>& pmus, const std::filesystem::path& sysfs, Notes& notes);

/// The types, as `preload::pmu_type_of` gives them, of the kernel's events that a policy limits.
std::set<std::uint32_t> limited_kernel_types(const Offer& offer);

/// The PMU that the kernel would give an event of this type on this CPU. Null if there is none.
const OfferedPmu* find_pmu(const Offer& offer, std::uint32_t type, int cpu);

}  // namespace perfcore::cli::exec
