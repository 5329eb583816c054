#pragma once

// What happens on one POWER hardware thread, whether or not a counter is watching.

#include <array>
#include <bitset>
#include <map>
#include <optional>

#include "emulator/activity.hpp"
#include "emulator/flow.hpp"

namespace perfcore::emulator::power {

enum class Isa { v2_07, v3_0, v3_1 };

/// Each mode with CTRL[RUN] set, then each with it clear.
constexpr std::size_t state_count = mode_count * 2;
using States = std::bitset<state_count>;

constexpr States states_in(Mode mode) { return {(1ULL | 1ULL << mode_count) << mode}; }
constexpr States idle_states{0b111'000};
constexpr States all_states{0b111'111};

/// Something that happens, named by the PMC, unit, combine and selector bits of an event code.
using Happening = std::uint32_t;
constexpr Happening cycles = 0x1E;
constexpr Happening instructions = 0x02;

/// A happening, in some states only.
struct Tap {
    Happening happening = cycles;
    States states;
};

/// What PMC1 to PMC4 count for a selection, which is laid out like bits 0 to 15 of an event code.
Tap decode(Isa isa, unsigned pmc, std::uint32_t selection);

/// Happenings have the same rate in every state. Time passes only in `run_for`.
class Workload {
public:
    void enter(const ModeMix& mix, bool run_latch);
    bool run_latch() const { return run_latch_; }
    const ModeMix& mix() const { return mix_; }
    void run_for(Duration duration);

    void set_rate(Happening happening, double per_second);
    std::uint64_t count(const Tap& tap);
    /// How long until the count has grown by `more`, if nothing changes, or a day if that is sooner.
    std::optional<Duration> time_until(const Tap& tap, std::uint64_t more);

private:
    using Flows = std::array<Flow, state_count>;

    int quarters_in(std::size_t state) const;
    Flows& flows_of(Happening happening);
    Flow::Amount quadruple_amount(const Tap& tap);

    ModeMix mix_{};
    bool run_latch_ = false;
    std::array<Duration, state_count> quadruple_time_{};
    std::map<Happening, Flows> flows_;
};

}  // namespace perfcore::emulator::power
