#pragma once

#include <optional>

#include "backends/real/pci_function.hpp"
#include "backends/real/range.hpp"

namespace perfcore::real {

/// What the kernel does with a range of physical addresses.
struct KernelUse {
    bool is_ram = false;
    /// The driver that has claimed the range, or is bound to the device that has it.
    std::optional<bus::KernelHolder> holder;
};

/// The driver of a function, unless it is one that only hands the function to user space.
std::optional<bus::KernelHolder> kernel_driver_of(const PciFunction& function);

/// `function` has the range in a BAR. Without CAP_SYS_ADMIN /proc/iomem shows names but no addresses, and
/// tells of nothing else.
KernelUse kernel_use_of(const Roots& roots, Range physical, const std::optional<PciFunction>& function);

}  // namespace perfcore::real
