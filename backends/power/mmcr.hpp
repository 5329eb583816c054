#pragma once

// The monitor mode control registers, as a function of the whole set of events.

#include <span>

#include "backends/power/event.hpp"

namespace perfcore::power {

constexpr std::uint64_t mmcr0_fc = 0x8000'0000;
constexpr std::uint64_t mmcr0_pmae = 0x0400'0000;
constexpr std::uint64_t mmcr0_pmao = 0x80;
/// PMAE, FCECE, PMC1CE and PMCjCE: with these, a counter that reaches 2^31 freezes all six and interrupts.
constexpr std::uint64_t mmcr0_overflow_bits = 0x0600'C000;
constexpr std::uint64_t mmcra_sample_enable = 1;

struct Mmcrs {
    std::uint64_t mmcr0 = 0;
    std::uint64_t mmcr1 = 0;
    std::uint64_t mmcr2 = 0;
    std::uint64_t mmcr3 = 0;
    std::uint64_t mmcra = 0;

    bool operator==(const Mmcrs&) const = default;
};

struct Selection {
    Code code;
    Pmc pmc = 1;
    Exclude exclude;
};

/// The values with which Linux boots, and in which we leave a PMU that is stopped. On POWER10 they also keep
/// processes from reading the sampling registers, and the branch history from recording.
Mmcrs idle_mmcrs(const Processor& processor);

/// Whether nothing counts or can interrupt. Linux leaves other bits set when it stops its last event.
bool is_stopped(std::uint64_t mmcr0);

/// The values with which these events run and interrupt.
Mmcrs encode(const Processor& processor, std::span<const Selection> selections);

}  // namespace perfcore::power
