#include "emulator/models/cxl/block.hpp"

#include <algorithm>

namespace perfcore::emulator::cxl {
namespace {

// The configuration register.
constexpr std::uint64_t enable_bit = 0x100;
constexpr std::uint64_t interrupt_bit = 0x200;
constexpr std::uint64_t freeze_bit = 0x400;
constexpr std::uint64_t edge_bit = 0x800;
constexpr std::uint64_t invert_bit = 0x1000;
constexpr std::uint64_t control_bits = 0x00FF'1F00;
constexpr std::uint64_t selection_bits = 0xF8FF'FFFF'FF00'0000;

constexpr std::uint32_t unfiltered = 0xFFFF'FFFF;

constexpr std::uint64_t flag_of(unsigned n) { return std::uint64_t{1} << n; }
constexpr std::uint64_t selecting(std::uint64_t capability, std::uint64_t events) {
    return (capability << 59) | (events << 24);
}
bool has(const Block::Counter& counter, std::uint64_t bit) { return (counter.configuration & bit) != 0; }
CounterType type_of(const Block::Counter& counter) {
    return static_cast<CounterType>(counter.configuration & 3);
}

std::uint64_t writable_bits(CounterType type) {
    if (type == CounterType::configurable) return control_bits | selection_bits;
    return type == CounterType::fixed ? control_bits : 0;
}

}  // namespace

Block::Block(const Design& design, Traffic& traffic) : design_(design), traffic_(traffic) { reset(); }

void Block::reset() {
    counters_.assign(design_.counters.size(), {});
    status_ = frozen_ = 0;
    interrupt_at_ = Duration::max();
    for (unsigned n = 0; n < counters_.size(); ++n) {
        const auto& [type, capability, events] = design_.counters[n];
        counters_[n].configuration = static_cast<std::uint64_t>(type) | selecting(capability, events);
        if (type != CounterType::free_running) continue;
        counters_[n].filters.fill(unfiltered);
        follow(n);
    }
}

bool Block::counting() const {
    return std::ranges::any_of(counters_, [](const Counter& counter) { return has(counter, enable_bit); });
}

// Passing time

void Block::run_until(Duration time) {
    while (now_ < time) step_to(std::min(time, design_.freeze ? next_overflow(freeze_bit) : time));
}

Duration Block::next_alarm() const {
    return design_.interrupt && interrupt_at_ == Duration::max() ? next_overflow(interrupt_bit)
                                                                 : interrupt_at_;
}

bool Block::take_interrupt() {
    if (interrupt_at_ > now_) return false;
    interrupt_at_ = Duration::max();
    return true;
}

bool Block::runs(unsigned n) const {
    const Counter& counter = counters_[n];
    return counter.source != nullptr &&
           ((frozen_ & flag_of(n)) == 0 || type_of(counter) == CounterType::free_running);
}

bool Block::freezes_on_overflow(const Counter& counter) const {
    return design_.freeze && has(counter, freeze_bit);
}

Uint128 Block::limit_of(const Counter& counter) const {
    if (!freezes_on_overflow(counter)) return modulus();
    return (counter.awaits_residual ? 0 : modulus()) + design_.residual;
}

Duration Block::next_overflow(std::uint64_t with_bit) const {
    Duration earliest = Duration::max();
    for (unsigned n = 0; n < counters_.size(); ++n) {
        const Counter& counter = counters_[n];
        if (!runs(n) || !has(counter, with_bit)) continue;
        const Uint128 limit = limit_of(counter);
        const Uint128 room = limit - std::min(limit, counter.value + counter.held_over);
        earliest = std::min(earliest, counter.source->time_of(room, now_));
    }
    return earliest;
}

void Block::step_to(Duration time) {
    now_ = time;
    bool freezes = false;
    for (unsigned n = 0; n < counters_.size(); ++n) {
        Counter& counter = counters_[n];
        if (counter.source == nullptr) continue;
        const Uint128 before = std::exchange(counter.seen, counter.source->events(now_));
        if (runs(n) && add(n, counter.seen - before + std::exchange(counter.held_over, 0))) freezes = true;
    }
    if (!freezes) return;
    frozen_at_ = now_;
    set_frozen(~std::uint64_t{0});
}

bool Block::add(unsigned n, Uint128 events) {
    Counter& counter = counters_[n];
    const Uint128 total = counter.value + events;
    const Uint128 limit = limit_of(counter);
    counter.value = static_cast<std::uint64_t>(total % modulus());
    if (total >= modulus() && type_of(counter) != CounterType::free_running) {
        status_ |= flag_of(n);
        counter.awaits_residual = true;
    }
    if (total < limit) return false;

    counter.awaits_residual = false;
    if (design_.interrupt && has(counter, interrupt_bit))
        interrupt_at_ = std::min(interrupt_at_, now_ + design_.interrupt_latency);
    if (!freezes_on_overflow(counter)) return false;
    counter.value = design_.overflow == Overflow::stop ? low_bits(design_.bits) : design_.residual;
    counter.held_over = std::min(total - limit, modulus());
    return true;
}

// Register writes

void Block::follow(unsigned n) {
    Counter& counter = counters_[n];
    const std::uint64_t word = counter.configuration;
    const std::size_t capability = word >> 59;
    counter.source = nullptr;
    counter.held_over = 0;
    counter.awaits_residual = false;
    if (!has(counter, enable_bit) && type_of(counter) != CounterType::free_running) return;
    if (capability >= design_.capabilities.size()) return;

    Selection selection{
        .group = design_.capabilities[capability].group,
        .events = static_cast<std::uint32_t>(word >> 24) & design_.capabilities[capability].events,
        .threshold = static_cast<unsigned>((word >> 16) & 0xFF),
        .invert = has(counter, invert_bit),
        .edge = has(counter, edge_bit)};
    for (unsigned filter = 0; filter < counter.filters.size(); ++filter) {
        if ((design_.filters & flag_of(filter)) == 0 || counter.filters[filter] == unfiltered) continue;
        if (filter != 0) return;  // the traffic has no channel, rank or bank to match
        selection.decoder = counter.filters[filter];
    }
    counter.source = &traffic_.stream(selection);
    counter.seen = counter.source->events(now_);
}

void Block::configure(unsigned n, std::uint64_t word) {
    Counter& counter = counters_[n];
    const std::uint64_t writable = writable_bits(type_of(counter));
    counter.configuration = (counter.configuration & ~writable) | (word & writable);
    follow(n);
    set_frozen(frozen_);
}

void Block::set_filter(unsigned n, unsigned filter, std::uint32_t value) {
    counters_[n].filters[filter] = value;
    follow(n);
}

void Block::set_value(unsigned n, std::uint64_t value) {
    Counter& counter = counters_[n];
    if (has(counter, enable_bit) && !design_.writable_while_frozen) return;
    counter.value = value & low_bits(design_.bits);
    counter.awaits_residual = false;
}

void Block::clear_status(std::uint64_t bits) {
    status_ &= ~bits;
    for (unsigned n = 0; n < counters_.size(); ++n) {
        if ((bits & flag_of(n)) != 0) counters_[n].awaits_residual = false;
    }
}

void Block::set_frozen(std::uint64_t bits) {
    frozen_ = 0;
    for (unsigned n = 0; n < counters_.size() && design_.freeze; ++n) {
        if (design_.freezes_disabled_counters || has(counters_[n], enable_bit)) frozen_ |= bits & flag_of(n);
    }
}

void Block::fill_with_junk() {
    const std::uint64_t every_event = selecting(design_.capabilities.size() - 1, 0xFFFF'FFFF);
    for (unsigned n = 0; n < counters_.size(); ++n) {
        if (writable_bits(type_of(counters_[n])) == 0) continue;
        counters_[n].filters.fill(1);
        set_value(n, ~std::uint64_t{0} - (std::uint64_t{n} * 5));
        configure(n, every_event | (n % 2 == 0 ? 0x700 : 0x09'1F00));
        status_ |= flag_of(n);
    }
    set_frozen(0xAAAA'AAAA'AAAA'AAAA);
}

}  // namespace perfcore::emulator::cxl
