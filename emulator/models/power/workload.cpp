#include "emulator/models/power/workload.hpp"

#include <algorithm>

namespace perfcore::emulator::power {
namespace {

/// Two selections on different counters that are wired to the same thing.
struct Twin {
    Happening copy;
    Happening original;
    Isa until;
};
constexpr Twin twins[] = {
    {0x40036, 0x20036, Isa::v3_0},  {0x300F2, 0x200F2, Isa::v3_0},  {0x400F0, 0x3E054, Isa::v3_0},
    {0x300E2, 0x10034, Isa::v2_07}, {0x40038, 0x10038, Isa::v2_07}, {0x3E05E, 0x18082, Isa::v2_07},
    {0x400E8, 0x1D04E, Isa::v2_07}, {0x4000A, 0x1E054, Isa::v2_07}, {0x3002E, 0x2003C, Isa::v2_07},
};

double usual_rate(Happening happening) {
    switch (happening) {
        case cycles: return 3.5e9;
        case instructions: return 4.2e9;
        case 0x200F2: return 5e9;  // instructions dispatched
        case 0x100EE:
        case 0x100FC: return 1.1e9;  // loads
        case 0x10068:
        case 0x4D05E:
        case 0x2F04A: return 7e8;    // branches
        case 0x1E054: return 1.2e9;  // completion stalls
        case 0x100F8: return 3e8;    // cycles with nothing to complete
        case 0x4C042:
        case 0x1C040: return 2e7;  // loads from the L3 cache
        case 0x300FE: return 3e6;  // loads from beyond it
        case 0x300FC: return 8e5;  // data TLB misses
        case 0x400FC: return 6e4;  // instruction TLB misses
        default: break;
    }
    // The same on every PMC, so that a code which names none has one rate wherever it lands.
    const std::uint32_t selection = happening & 0xFFFF;
    constexpr std::uint32_t instruction_fetches = 0x4080;
    return selection == instruction_fetches ? 9e8 : arbitrary_rate(selection, 3e7);
}

}  // namespace

Tap decode(Isa isa, unsigned pmc, std::uint32_t selection) {
    if (selection == 0) return {};
    if (selection == cycles || selection == instructions) return {selection, all_states};
    const Happening happening = pmc << 16 | selection;
    if (happening == 0x200F4) return {cycles, ~idle_states};
    if (happening == 0x400FA) return {instructions, ~idle_states};
    const auto* twin = std::ranges::find(twins, happening, &Twin::copy);
    return {twin != std::end(twins) && isa <= twin->until ? twin->original : happening, all_states};
}

void Workload::enter(const ModeMix& mix, bool run_latch) {
    mix_ = mix;
    run_latch_ = run_latch;
}

void Workload::run_for(Duration duration) {
    for (std::size_t state = 0; state < state_count; ++state)
        quadruple_time_[state] += duration * quarters_in(state);
}

void Workload::set_rate(Happening happening, double per_second) {
    Flows& flows = flows_of(happening);
    for (std::size_t state = 0; state < state_count; ++state)
        flows[state].set_rate(per_second, quadruple_time_[state]);
}

std::uint64_t Workload::count(const Tap& tap) {
    return tap.states.any() ? Flow::whole_events(quadruple_amount(tap) / quarters) : 0;
}

std::optional<Duration> Workload::time_until(const Tap& tap, std::uint64_t more) {
    const Flows& flows = flows_of(tap.happening);
    Flow::Amount per_ns = 0;
    for (std::size_t state = 0; state < state_count; ++state) {
        if (tap.states[state]) per_ns += flows[state].per_ns() * static_cast<unsigned>(quarters_in(state));
    }
    return time_for_more(quadruple_amount(tap), per_ns, more);
}

int Workload::quarters_in(std::size_t state) const {
    return idle_states[state] != run_latch_ ? mix_[state % mode_count] : 0;
}

Workload::Flows& Workload::flows_of(Happening happening) {
    if (const auto found = flows_.find(happening); found != flows_.end()) return found->second;
    const Flow flow(usual_rate(happening));
    return flows_.emplace(happening, Flows{flow, flow, flow, flow, flow, flow}).first->second;
}

Flow::Amount Workload::quadruple_amount(const Tap& tap) {
    const Flows& flows = flows_of(tap.happening);
    Flow::Amount amount = 0;
    for (std::size_t state = 0; state < state_count; ++state) {
        if (tap.states[state]) amount += flows[state].amount(quadruple_time_[state]);
    }
    return amount;
}

}  // namespace perfcore::emulator::power
