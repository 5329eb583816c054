#pragma once

#include <vector>

#include "emulator/qemu/acpi.hpp"
#include "emulator/qemu/address_map.hpp"

namespace perfcore::emulator::qemu {

/// The ACPI tables that switch the PCI function in `slot` on, and announce the ThunderX2 and CoreSight
/// devices as their vendors' firmware does.
std::vector<acpi::Bytes> firmware_tables(const AddressMap& map, unsigned slot);

}  // namespace perfcore::emulator::qemu
