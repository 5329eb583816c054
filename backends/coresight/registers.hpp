#pragma once

// The architecture's register map. Event numbers and the meaning of filters are the vendor's.

#include "core/driver/mmio.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::coresight {

constexpr CounterIndex cycle_counter = 31;
/// No event number: the config that asks for the cycle counter.
constexpr std::uint64_t cycles_config = std::uint64_t{1} << 32;

constexpr bus::Reg32 pmevtyper(CounterIndex n) { return {0x400 + (4 * n)}; }
constexpr bus::Reg32 pmccfiltr{0x47C};
constexpr bus::Reg32 pmevfilt2r(CounterIndex n) { return {0x800 + (4 * n)}; }
constexpr bus::Reg32 pmevfiltr(CounterIndex n) { return {0xA00 + (4 * n)}; }

constexpr bus::Reg32 pmcr{0xE04};
constexpr std::uint32_t pmcr_enable = 1U << 0;
constexpr std::uint32_t pmcr_zero_general = 1U << 1;
constexpr std::uint32_t pmcr_zero_cycles = 1U << 2;
constexpr std::uint32_t pmcr_freeze_on_overflow = 1U << 9;

/// A run of registers with one bit for each counter.
struct BitArray {
    static constexpr unsigned word_bits = 32;
    constexpr bus::Reg32 word(unsigned index) const { return {offset + (4 * index)}; }

    std::uint32_t offset = 0;
};
constexpr BitArray pmcntenset{0xC00};
constexpr BitArray pmcntenclr{0xC20};
constexpr BitArray pmintenset{0xC40};
constexpr BitArray pmintenclr{0xC60};

/// The shape of one device.
struct Layout {
    /// From PMCFGR. Refuses with EIO a device whose counters cannot be found.
    static Layout read(bus::Mmio& regs, std::uint32_t page1, bool atomic);

    bool wide() const { return bits > 32; }
    /// Whether a counter takes two accesses.
    bool split() const { return wide() && !atomic; }
    std::uint32_t pmevcntr(CounterIndex n) const { return page1 + ((wide() ? 8 : 4) * n); }
    BitArray pmovsclr() const { return {page1 + 0xC80}; }
    unsigned counters() const { return static_cast<unsigned>(general.count()) + (has_cycle_counter ? 1 : 0); }

    unsigned bits = 0;
    CounterMask general;
    bool has_cycle_counter = false;
    unsigned words = 0;       ///< in each BitArray
    std::uint32_t page1 = 0;  ///< where counters and overflow flags are; 0 on a device of one page
    bool atomic = false;      ///< it takes 64-bit accesses
};

/// PMIIDR, or the same fields from the peripheral id registers if it reads 0.
std::uint32_t read_identity(bus::Mmio& regs);

}  // namespace perfcore::coresight
