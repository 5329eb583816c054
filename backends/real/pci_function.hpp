#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backends/bus/kernel_holder.hpp"
#include "backends/real/device_file.hpp"
#include "backends/real/range.hpp"
#include "base/settings.hpp"

namespace perfcore::real {

/// A PCI function, as its folder in sysfs shows it.
class PciFunction {
public:
    struct Bar {
        unsigned index = 0;
        Range range;  ///< of physical addresses
    };

    /// Takes an address as lspci prints it, with or without the domain.
    static PciFunction named(const Roots& roots, const Setting& address);
    /// The function that has a physical address in one of its BARs.
    static std::optional<PciFunction> at(const Roots& roots, std::uint64_t physical);
    static std::optional<PciFunction> behind_uio(const Roots& roots, const std::string& node);

    const std::string& address() const { return address_; }
    std::filesystem::path folder() const { return roots_.sysfs / "bus/pci/devices" / address_; }
    DeviceFile door(const std::string& file) const;
    /// The kernel driver that is bound to it.
    std::optional<bus::KernelHolder> holder() const;

    std::vector<Bar> memory_bars() const;
    std::optional<Bar> bar_at(std::uint64_t physical) const;
    /// Such as "uio0".
    std::optional<std::string> uio_node() const;

private:
    PciFunction(Roots roots, std::string address) : roots_(std::move(roots)), address_(std::move(address)) {}

    Roots roots_;
    std::string address_;
};

}  // namespace perfcore::real
