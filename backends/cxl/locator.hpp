#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace perfcore::cxl {

/// Where a register block is among a PCI function's BARs.
struct BlockLocation {
    unsigned bar = 0;
    std::uint64_t offset = 0;

    bool operator==(const BlockLocation&) const = default;
};

/// In bytes; 0 for a BAR that the function lacks.
using BarSizes = std::array<std::uint64_t, 6>;

/// Decodes the two words of an entry of the Register Locator DVSEC. Nothing if the block is not a CPMU.
/// Refuses with ENODEV a CPMU that does not lie within a BAR.
std::optional<BlockLocation> locate_cpmu(std::uint32_t low, std::uint32_t high, const BarSizes& bars);

}  // namespace perfcore::cxl
