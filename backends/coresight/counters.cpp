#include "backends/coresight/counters.hpp"

#include <algorithm>

namespace perfcore::coresight {
namespace {

CounterMask counters_of(const std::vector<Binding>& bindings) {
    CounterMask mask;
    for (const Binding binding : bindings) mask.set(binding.counter);
    return mask;
}

/// Calls `write(register, bits)` for each word of the array in which `counters` has a bit.
template <typename Write>
void for_each_word(BitArray array, CounterMask counters, Write write) {
    for (unsigned word = 0; counters.any(); ++word, counters >>= BitArray::word_bits) {
        const auto bits =
            static_cast<std::uint32_t>((counters & first_counters(BitArray::word_bits)).to_ulong());
        if (bits != 0) write(array.word(word), bits);
    }
}

}  // namespace

Counters::Counters(std::shared_ptr<bus::Mmio> window, const Layout& layout, const Clock& clock)
    : PmuInstance(clock), regs_(std::move(window), meter()), layout_(layout), interrupt_(regs_.interrupt()) {
    forget_state();
    if (interrupt_ == nullptr) return;
    interrupt_->connect([this] {
        if (running_.any()) raise_overflow();
    });
}

Counters::~Counters() {
    if (interrupt_ != nullptr) interrupt_->connect(nullptr);
}

void Counters::forget_state() {
    taken_over_ = false;
    running_.reset();
    cleanup_.clear();
    const bool counting = (regs_.read(pmcr) & pmcr_enable) != 0;
    if (counting) cleanup_.push_back({pmcr, 0});
    for (unsigned word = 0; word < layout_.words; ++word) {
        const auto clear = [&](BitArray array, std::uint32_t bits) {
            if (bits != 0) cleanup_.push_back({array.word(word), bits});
        };
        const std::uint32_t enabled = regs_.read(pmcntenclr.word(word));
        clear(pmcntenclr, enabled);
        clear(pmintenclr, regs_.read(pmintenclr.word(word)));
        // What is still counting may yet overflow.
        clear(layout_.pmovsclr(), regs_.read(layout_.pmovsclr().word(word)) | (counting ? enabled : 0));
    }
}

Writes Counters::setup_cost(bool has_filter2) const { return preload_cost() + Writes{has_filter2 ? 3U : 2U}; }

Writes Counters::one_turn(bool has_filter2) const {
    const Writes takeover = Writes{1} + Writes{3} * layout_.words;
    const Writes start_or_stop = switch_cost() + Writes{1};
    return std::max(takeover + setup_cost(has_filter2) + start_or_stop * 2, overflow_cost());
}

Writes Counters::one_swap(bool has_filter2) const {
    return setup_cost(has_filter2) + (layout_.split() ? switch_cost() * 2 : Writes{});
}

Writes Counters::cost(const Change& change) const {
    return Writes{before_preloads(change).size() + after_preloads(change).size()} +
           preload_cost() * change.starts.size();
}

void Counters::apply(const Change& change) {
    run(before_preloads(change));
    taken_over_ = true;
    cleanup_.clear();
    for (const Binding binding : change.starts) preload(binding.counter);
    run(after_preloads(change));
    running_ = counters_of(change.kept) | counters_of(change.starts);
}

// A counter can go straight from one event to the next, unless a carry could fall within its preload.
CounterMask Counters::left_enabled(const Change& change) const {
    return layout_.split() ? CounterMask{} : counters_of(change.stops) & counters_of(change.starts);
}

Counters::Script Counters::before_preloads(const Change& change) const {
    Script script;
    if (!taken_over_) {
        script.push_back({pmcr, pmcr_zero_general | pmcr_zero_cycles});
        std::ranges::copy_if(cleanup_, std::back_inserter(script),
                             [](Write write) { return write.reg.offset != pmcr.offset; });
    }
    const auto add = [&](bus::Reg32 reg, std::uint32_t value) { script.push_back({reg, value}); };
    const CounterMask stopping = counters_of(change.stops) & ~left_enabled(change);
    for_each_word(pmcntenclr, stopping, add);
    if (interrupt_ != nullptr) for_each_word(pmintenclr, stopping, add);
    if (change.kept.empty() && change.starts.empty()) add(pmcr, 0);
    return script;
}

Counters::Script Counters::after_preloads(const Change& change) const {
    Script script;
    const auto add = [&](bus::Reg32 reg, std::uint32_t value) { script.push_back({reg, value}); };
    for (const Binding binding : change.starts) {
        const auto& event = static_cast<const CounterEvent&>(*binding.event);
        if (is_cycle_counter(binding.counter)) {
            add(pmccfiltr, event.filter);
            continue;
        }
        add(pmevtyper(binding.counter), event.number);
        add(pmevfiltr(binding.counter), event.filter);
        if (event.filter2) add(pmevfilt2r(binding.counter), *event.filter2);
    }
    const CounterMask starting = counters_of(change.starts) & ~left_enabled(change);
    if (interrupt_ != nullptr) for_each_word(pmintenset, starting, add);
    for_each_word(pmcntenset, starting, add);
    if (change.kept.empty() && change.stops.empty() && starting.any()) add(pmcr, pmcr_enable);
    return script;
}

void Counters::run(const Script& script) {
    for (const Write write : script) regs_.write(write.reg, write.value);
}

// Half the range, so that an overflow interrupt comes with the other half to spare.
void Counters::preload(CounterIndex n) {
    const std::uint64_t half = low_bits(layout_.bits - 1);
    const std::uint32_t at = layout_.pmevcntr(n);
    if (layout_.wide() && layout_.atomic) {
        regs_.write(bus::Reg64{at}, half);
        return;
    }
    regs_.write(bus::Reg32{at}, static_cast<std::uint32_t>(half));
    if (layout_.wide()) regs_.write(bus::Reg32{at + 4}, static_cast<std::uint32_t>(half >> 32));
}

Reading Counters::read(Binding binding, OperationId /*operation*/) {
    const std::uint32_t at = layout_.pmevcntr(binding.counter);
    if (layout_.split()) return {bus::read_split(regs_, {at + 4}, {at})};
    return {layout_.wide() ? regs_.read(bus::Reg64{at}) : regs_.read(bus::Reg32{at})};
}

void Counters::read_controls(std::span<const Binding> bindings, Controls& controls) {
    const auto add = [&](const char* name, bus::Reg32 reg, std::uint32_t mask = ~0U) {
        controls.push_back(Control::read(regs_, name, reg, mask));
    };
    add("PMCR", pmcr, pmcr_enable | pmcr_freeze_on_overflow);
    for (const auto& [event, n] : bindings) {
        add("PMCNTENSET", pmcntenset.word(n / BitArray::word_bits), 1U << (n % BitArray::word_bits));
        if (is_cycle_counter(n)) {
            add("PMCCFILTR", pmccfiltr);
            continue;
        }
        add("PMEVTYPER", pmevtyper(n));
        add("PMEVFILTR", pmevfiltr(n));
        if (static_cast<const CounterEvent*>(event)->filter2) add("PMEVFILT2R", pmevfilt2r(n));
    }
}

CounterSource Counters::source_of(Binding binding) const {
    return {{"PMEVCNTR", layout_.pmevcntr(binding.counter)}, "check the device's peak_rate"};
}

Writes Counters::overflow_cost() const {
    if (interrupt_ == nullptr) return {};
    return Writes{2} + Writes{layout_.words} + preload_cost() * layout_.counters();
}

// A flag adds nothing to a count: the difference of two readings already spans the wrap.
void Counters::clear_overflow() {
    regs_.write(pmcr, 0);
    CounterMask flagged;
    for (unsigned word = 0; word < layout_.words; ++word) {
        const bus::Reg32 flags = layout_.pmovsclr().word(word);
        const std::uint32_t bits = regs_.read(flags);
        if (bits != 0) regs_.write(flags, bits);
        flagged |= CounterMask{bits} << (std::size_t{word} * BitArray::word_bits);
    }
    for (CounterIndex n = 0; n < max_counters; ++n) {
        if (flagged[n] && running_[n]) preload(n);
    }
    if (running_.any()) regs_.write(pmcr, pmcr_enable);
}

void Counters::clear_one_leftover() {
    const Write write = cleanup_.front();
    cleanup_.pop_front();
    regs_.write(write.reg, write.value);
}

}  // namespace perfcore::coresight
