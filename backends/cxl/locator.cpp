#include "backends/cxl/locator.hpp"

#include "backends/cxl/registers.hpp"
#include "base/error.hpp"

namespace perfcore::cxl {

std::optional<BlockLocation> locate_cpmu(std::uint32_t low, std::uint32_t high, const BarSizes& bars) {
    constexpr Field bar{0, 3};
    constexpr Field block_type{8, 8};
    constexpr Field low_offset{16, 16};
    constexpr std::uint32_t cpmu = 4;
    if (block_type.of(low) != cpmu) return std::nullopt;

    const BlockLocation found{bar.of(low), (std::uint64_t{high} << 32) | (low & low_offset.mask())};
    if (found.bar >= bars.size()) {
        throw Refusal(ENODEV,
                      "The device puts a CPMU in BAR {}, and PCI has only 0 to 5; check its firmware.",
                      found.bar);
    }
    // The offset is a multiple of 64 KiB, so the sum cannot wrap.
    if (found.offset + block_bytes > bars[found.bar]) {
        throw Refusal(
            ENODEV,
            "The device puts a CPMU at {:#x} in BAR {}, which has only {:#x} bytes; check its firmware.",
            found.offset, found.bar, bars[found.bar]);
    }
    return found;
}

}  // namespace perfcore::cxl
