#pragma once

// A kernel driver that holds a device, and what a user can do about it. That differs between kernels: a
// driver may offer a PMU or none, may refuse to be unbound, and may be built in. So each remedy is offered
// only if sysfs shows that it would work. The daemon and discovery both take their advice from here.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfcore::bus {

constexpr std::string_view take_remedy = "put take = true in its bus";

struct KernelHolder {
    /// Empty if only a PMU gives the driver away.
    std::string driver;
    /// A PMU through which the host backend reaches the device.
    std::optional<std::string> pmu;
    /// The module that offers that PMU, if the holder was found by it. It may be built in.
    std::optional<std::string> module;
    /// How to take the device from the driver, as a clause that begins with a verb.
    std::optional<std::string> release;

    /// The driver that is bound to a device's folder in `sysfs`.
    static std::optional<KernelHolder> of_device(const std::filesystem::path& sysfs,
                                                 const std::filesystem::path& device);
    /// The driver of the kernel's first PMU that one of the globs matches.
    static std::optional<KernelHolder> of_pmu(const std::filesystem::path& sysfs,
                                              const std::vector<std::string>& globs);

    /// Whether the driver only hands the device to user space, as UIO's and VFIO's do.
    bool serves_user_space() const;
    /// The end of a sentence: the remedies that would work, and then `last_resort`.
    std::string remedies(std::string_view last_resort = take_remedy) const;
};

/// The kernel's first PMU that one of the globs matches.
std::optional<std::string> kernel_pmu(const std::filesystem::path& sysfs,
                                      const std::vector<std::string>& globs);

/// `remedy`, after the advice to use the host backend if the kernel has a `pmu` for the device.
std::string host_backend_or(const std::optional<std::string>& pmu, std::string_view remedy);

}  // namespace perfcore::bus
