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
      clock_(clock),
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
    const Time stopped_at = clock_.now();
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
    paused_ += clock_.now() - stopped_at;
    update(spr_mmcr0, mmcr0_);
    update(spr_mmcra, mmcrs.mmcra);
}

Reading ThreadCounters::read(Binding binding, OperationId /*operation*/) {
    return {.raw = sprs_.read(spr_pmc(binding.counter)), .paused = paused_};
}

void ThreadCounters::read_controls(std::span<const Binding> /*bindings*/, Controls& controls) {
    Control& mmcr0 = controls.emplace_back(Control::read(sprs_, "MMCR0", spr_mmcr0));
    if (!mmcr0.all_ones && is_frozen_by_overflow(mmcr0.value))
        mmcr0.value = (mmcr0.value & ~(mmcr0_fc | mmcr0_pmao)) | mmcr0_pmae;
    controls.push_back(Control::read(sprs_, "MMCR1", spr_mmcr1));
    // Its upper bits hold results.
    controls.push_back(Control::read(sprs_, "MMCRA", spr_mmcra, low_bits(19)));
    if (sprs_.reaches(spr_mmcr2)) controls.push_back(Control::read(sprs_, "MMCR2", spr_mmcr2));
    if (processor_.generation == Generation::power10 && sprs_.reaches(spr_mmcr3))
        controls.push_back(Control::read(sprs_, "MMCR3", spr_mmcr3));
}

CounterSource ThreadCounters::source_of(Binding binding) const {
    return {NamedRegister::of("PMC", spr_pmc(binding.counter))};
}

bool ThreadCounters::is_frozen_by_overflow(std::uint64_t mmcr0) const {
    return interrupt_ != nullptr && (mmcr0 & (mmcr0_fc | mmcr0_pmae | mmcr0_pmao)) == (mmcr0_fc | mmcr0_pmao);
}

std::optional<Time> ThreadCounters::frozen_since(Binding /*binding*/) {
    if (interrupt_ == nullptr || !is_frozen_by_overflow(sprs_.read(spr_mmcr0))) return std::nullopt;
    return interrupt_->frozen_at.value_or(Time::min());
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
    interrupt_->frozen_at.reset();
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
