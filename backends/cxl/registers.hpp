#pragma once

// The CPMU's register block, as Linux 6.12's cxl_pmu knows it.

#include <cstdint>

#include "base/units.hpp"
#include "core/driver/mmio.hpp"

namespace perfcore::cxl {

/// A run of bits in a register or a config word.
struct Field {
    unsigned shift;
    unsigned width;

    constexpr std::uint64_t mask() const { return low_bits(width) << shift; }
    constexpr std::uint32_t of(std::uint64_t word) const {
        return static_cast<std::uint32_t>((word & mask()) >> shift);
    }
    constexpr std::uint64_t with(std::uint64_t value) const { return value << shift; }
};

constexpr std::uint64_t block_bytes = 0xE00;
/// What every register of a removed device reads.
constexpr std::uint64_t all_ones = ~std::uint64_t{0};

namespace capability {
constexpr bus::Reg64 reg{0x000};
constexpr Field last_counter{0, 6};
constexpr Field width{8, 8};
constexpr Field last_group{20, 5};
constexpr Field filters{32, 8};
constexpr Field writable_while_frozen{48, 1};
constexpr Field freezes{49, 1};
constexpr Field interrupts{50, 1};
}  // namespace capability

constexpr bus::Reg64 overflow_status{0x010};  ///< writing 1 clears a bit
constexpr bus::Reg64 freeze{0x018};

/// An event capability register has the layout of an event's `config`.
namespace group {
constexpr bus::Reg64 reg(unsigned index) { return {0x100 + (8 * index)}; }
constexpr Field events{0, 32};
constexpr Field gid{32, 16};
constexpr Field vid{48, 16};
}  // namespace group

namespace control {
constexpr bus::Reg64 reg(unsigned counter) { return {0x200 + (8 * counter)}; }
enum class Type : std::uint32_t { free_running, fixed, configurable };
constexpr Field type{0, 2};
constexpr Field enable{8, 1};
constexpr Field interrupt{9, 1};
constexpr Field freeze_all{10, 1};
constexpr Field edge{11, 1};
constexpr Field invert{12, 1};
constexpr Field threshold{16, 8};
constexpr Field events{24, 32};
constexpr Field group{59, 5};
}  // namespace control

namespace filter {
constexpr bus::Reg32 reg(unsigned counter, unsigned index) { return {0x400 + (32 * counter) + (4 * index)}; }
constexpr unsigned hdm = 0;
constexpr std::uint32_t off = 0xFFFF'FFFF;  ///< 0 would select decoder 0
}  // namespace filter

constexpr bus::Reg64 counter_data(unsigned counter) { return {0xC00 + (8 * counter)}; }

}  // namespace perfcore::cxl
