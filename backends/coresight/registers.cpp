#include "backends/coresight/registers.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace perfcore::coresight {
namespace {

constexpr bus::Reg32 pmcfgr{0xE00};
constexpr bus::Reg32 pmiidr{0xE08};
constexpr bus::Reg32 pmpidr(unsigned n) { return {n < 4 ? 0xFE0 + (4 * n) : 0xFD0}; }

constexpr std::uint32_t bits_of(std::uint32_t value, unsigned high, unsigned low) {
    return static_cast<std::uint32_t>(value >> low & low_bits(high - low + 1));
}

}  // namespace

Layout Layout::read(bus::Mmio& regs, std::uint32_t page1, bool atomic) {
    const std::uint32_t config = regs.read(pmcfgr);
    if (bits_of(config, 31, 28) != 0) {
        throw Refusal(EIO,
                      "PMCFGR is {:#x}: the counters are in groups, which this driver cannot find; check the "
                      "device's address, or leave it out.",
                      config);
    }
    Layout layout{.bits = bits_of(config, 13, 8) + 1,
                  .has_cycle_counter = bits_of(config, 14, 14) != 0,
                  .page1 = page1,
                  .atomic = atomic};
    const unsigned total = std::min(bits_of(config, 7, 0) + 1, layout.wide() ? 128U : 256U);
    layout.words = (total + BitArray::word_bits - 1) / BitArray::word_bits;

    // Counter 128's filter would lie on PMCNTENSET, so the counters from there on are never used.
    layout.general = first_counters(std::min(total, max_counters));
    // The total includes the cycle counter, which is number 31 however few the others are.
    if (layout.has_cycle_counter) layout.general.reset(std::min(total - 1, cycle_counter));
    return layout;
}

std::uint32_t read_identity(bus::Mmio& regs) {
    if (const std::uint32_t identity = regs.read(pmiidr); identity != 0) return identity;
    const auto id = [&](unsigned n, unsigned high, unsigned low) {
        return bits_of(regs.read(pmpidr(n)), high, low);
    };
    const std::uint32_t product = id(1, 3, 0) << 8 | id(0, 7, 0);
    const std::uint32_t implementer = id(4, 3, 0) << 8 | id(2, 2, 0) << 4 | id(1, 7, 4);
    return product << 20 | id(2, 7, 4) << 16 | id(3, 7, 4) << 12 | implementer;
}

}  // namespace perfcore::coresight
