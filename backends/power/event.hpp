#pragma once

// What the bits of an event code mean. Bit 0 is the least significant; IBM's manuals number from the other
// end.

#include <cstdint>
#include <optional>

#include "base/event_code.hpp"
#include "base/units.hpp"

namespace perfcore::power {

enum class Generation { power8, power9, power10 };

/// The processor, and the state in which its kernel runs.
struct Processor {
    std::uint32_t pvr = 0;
    Generation generation = Generation::power8;
    bool bare_metal = false;  ///< the kernel runs in hypervisor state

    /// Nothing for a processor that the driver does not know.
    static std::optional<Processor> from_pvr(std::uint32_t pvr, bool bare_metal);

    bool is_power10_dd1() const { return pvr >> 16 == 0x0080 && (pvr >> 8 & 0xF) == 1; }
};

/// A counter by its name in the architecture: 1 to 4 are programmable, 5 counts instructions and 6 cycles.
using Pmc = unsigned;
constexpr Pmc any_pmc = 0;
constexpr Pmc last_programmable_pmc = 4;
constexpr Pmc last_pmc = 6;

constexpr std::uint64_t pm_cyc = 0x1E;
constexpr std::uint64_t pm_inst_cmpl = 0x2;
constexpr std::uint64_t pm_run_inst_cmpl = 0x500FA;
constexpr std::uint64_t pm_run_cyc = 0x600F4;

/// One encoding of an event. Fields have the names of Linux's formats.
struct Code {
    std::uint64_t config = 0;
    std::uint64_t config1 = 0;

    bool operator==(const Code&) const = default;

    std::uint64_t bits(unsigned low, unsigned high) const { return config >> low & low_bits(high - low + 1); }
    bool bit(unsigned n) const { return bits(n, n) != 0; }

    std::uint64_t pmcxsel() const { return bits(0, 7); }
    bool marked() const { return bit(8); }
    std::uint64_t radix_scope() const { return bits(9, 9); }
    std::uint64_t unit() const { return bits(12, 15); }
    Pmc pmc() const { return static_cast<Pmc>(bits(16, 19)); }
    std::uint64_t cache_sel() const { return bits(20, 21); }
    std::uint64_t sample_mode() const { return bits(24, 28); }
    std::uint64_t thresh_sel() const { return bits(29, 31); }
    std::uint64_t thresh_stop() const { return bits(32, 35); }
    std::uint64_t thresh_start() const { return bits(36, 39); }
    std::uint64_t l2l3_sel() const { return bits(40, 44); }
    std::uint64_t branch_filter() const { return bits(60, 61); }
    bool wants_branch_history() const { return bit(62); }
    bool wants_ebb() const { return bit(63); }

    bool is_l2_or_l3() const { return unit() >= 6 && unit() <= 9; }
    /// Before POWER9, `cache_sel` applies only to the events that say so.
    bool selects_cache(Generation generation) const { return generation != Generation::power8 || bit(22); }
    /// Two POWER8 events use the bits of `thresh_start` and `thresh_stop` to match fabric responses.
    bool is_fabric_match(Generation generation) const;
    std::uint64_t fabric_match() const { return bits(32, 39); }
    /// As MMCRA takes it: an exponent above a mantissa.
    std::uint64_t thresh_cmp(Generation generation) const;
};

/// Refuses, with EINVAL, a code that this processor cannot count even alone.
void validate(const Processor& processor, const Code& code);

}  // namespace perfcore::power
