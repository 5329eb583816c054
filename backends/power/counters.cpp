#include "backends/power/counters.hpp"

#include <algorithm>

#include "backends/power/constraints.hpp"

namespace perfcore::power {
namespace {

using bus::Spr;

constexpr Spr spr_mmcr0{795};
constexpr Spr spr_mmcr1{798};
constexpr Spr spr_mmcr2{785};
constexpr Spr spr_mmcr3{754};
constexpr Spr spr_mmcra{786};
constexpr Spr spr_pmc(CounterIndex counter) { return Spr{787 + counter}; }

/// A counter overflows by reaching this value, not by wrapping.
constexpr std::uint64_t pmc_overflow = 0x8000'0000;

}  // namespace

ThreadCounters::ThreadCounters(const Processor& processor, std::shared_ptr<bus::Sprs> sprs,
                               const Clock& clock)
    : PmuInstance(clock),
      processor_(processor),
      idle_(idle_mmcrs(processor)),
      sprs_(std::move(sprs), meter()),
      interrupt_(sprs_.interrupt()) {
    if (interrupt_ == nullptr) return;
    interrupt_->connect([this] {
        // With nothing of ours running it is an earlier owner's alert, which the next `apply` clears.
        if (!is_stopped(mmcr0_)) raise_overflow();
    });
}

ThreadCounters::~ThreadCounters() {
    if (interrupt_ != nullptr) interrupt_->connect(nullptr);
}

Mmcrs ThreadCounters::mmcrs_for(const Change& change) const {
    std::vector<Selection> selections;
    selections.reserve(last_pmc);
    for (const auto* bindings : {&change.kept, &change.starts}) {
        for (const Binding& binding : *bindings) {
            const auto& event = static_cast<const PowerEvent&>(*binding.event);
            const Pmc pmc = pmc_of(binding.counter);
            selections.push_back({code_on(event.alternatives, pmc), pmc, event.exclude});
        }
    }
    Mmcrs mmcrs = encode(processor_, selections);
    if (interrupt_ == nullptr) mmcrs.mmcr0 &= ~mmcr0_overflow_bits;
    return mmcrs;
}

void ThreadCounters::apply(const Change& change) {
    const Mmcrs mmcrs = mmcrs_for(change);
    update(spr_mmcr0, idle_.mmcr0);
    update(spr_mmcra, mmcrs.mmcra & ~mmcra_sample_enable);
    update(spr_mmcr1, mmcrs.mmcr1);
    update(spr_mmcr2, mmcrs.mmcr2);
    if (processor_.generation == Generation::power10) update(spr_mmcr3, mmcrs.mmcr3);

    // Unused counters too: PMC2 to PMC6 share one overflow enable.
    for (CounterIndex counter = 0; counter < last_pmc; ++counter) {
        if (std::ranges::count(change.kept, counter, &Binding::counter) == 0) update(spr_pmc(counter), 0);
    }

    // This drops a pending alert, but a kept counter that has overflowed raises it again at once.
    mmcr0_ = mmcrs.mmcr0;
    update(spr_mmcr0, mmcr0_);
    update(spr_mmcra, mmcrs.mmcra);
}

Reading ThreadCounters::read(Binding binding, OperationId /*operation*/) {
    return {sprs_.read(spr_pmc(binding.counter))};
}

std::optional<std::uint64_t> ThreadCounters::set_alarm(Binding binding, std::uint64_t after) {
    // Some POWER8 counters overflow only as bit 31 turns on, so it must be loaded clear.
    const std::uint64_t start = pmc_overflow - std::clamp<std::uint64_t>(after, 1, pmc_overflow);
    sprs_.write(spr_pmc(binding.counter), start);
    return start;
}

void ThreadCounters::clear_overflow() {
    // PMC5 and PMC6 run together, so the one that overflowed may be nobody's.
    for (CounterIndex counter = 0; counter < last_pmc; ++counter) {
        if ((sprs_.read(spr_pmc(counter)) & pmc_overflow) != 0) sprs_.write(spr_pmc(counter), 0);
    }
    update(spr_mmcr0, mmcr0_);
}

bool ThreadCounters::has_leftovers() const { return !is_stopped(sprs_.read(spr_mmcr0)); }

void ThreadCounters::clear_one_leftover() {
    // MMCR0 is last, since once it is written there are no leftovers and no further call.
    if ((sprs_.read(spr_mmcra) & idle_.mmcra) != idle_.mmcra) {
        sprs_.write(spr_mmcra, idle_.mmcra);
    } else {
        sprs_.write(spr_mmcr0, idle_.mmcr0);
    }
}

void ThreadCounters::update(Spr spr, std::uint64_t value) {
    if (sprs_.read(spr) != value) sprs_.write(spr, value);
}

}  // namespace perfcore::power
