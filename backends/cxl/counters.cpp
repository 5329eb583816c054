#include "backends/cxl/counters.hpp"

#include "base/error.hpp"

namespace perfcore::cxl {
namespace {

constexpr std::uint64_t bit_of(CounterIndex counter) { return std::uint64_t{1} << counter; }

// A start writes the filters and the control word. In interrupt mode it first clears the value and the status
// bit, which is safe only on a stopped counter.
IndependentCounters::Costs costs_of(const Layout& layout, Mode mode) {
    const bool polled = mode == Mode::polled;
    return {.add = {layout.filters().count() + (polled ? 1 : 3)}, .del = {1}, .add_replaces = polled};
}

}  // namespace

Counters::Counters(std::shared_ptr<bus::Mmio> window, const Clock& clock, Layout layout, Mode mode)
    : IndependentCounters(clock, costs_of(layout, mode)),
      mmio_(std::move(window), meter()),
      layout_(std::move(layout)),
      mode_(mode) {
    for (const CounterIndex counter : layout_.counters()) status_bits_ |= bit_of(counter);
    forget_state();
    if (mode_ == Mode::polled) return;

    // The status may be clear by now, if the counter has changed hands. The freeze is still to be lifted.
    mmio_.interrupt()->connect([this] {
        if (taken_over_) raise_overflow();
    });
}

Counters::~Counters() {
    if (mode_ == Mode::interrupt) mmio_.interrupt()->connect(nullptr);
}

Writes Counters::one_turn() const {
    const Costs costs = costs_of(layout_, mode_);
    return std::max(Writes{layout_.counters().size() + 2} + costs.add + costs.del, overflow_cost());
}

Writes Counters::one_swap() const {
    const Costs costs = costs_of(layout_, mode_);
    return costs.add_replaces ? costs.add : costs.add + costs.del;
}

Writes Counters::cost(const Change& change) const {
    return takeover_cost() + IndependentCounters::cost(change);
}

void Counters::apply(const Change& change) {
    if (!taken_over_) take_over();
    IndependentCounters::apply(change);
}

// A block with no counter enabled and no flag set cannot get into any other state by itself.
Writes Counters::takeover_cost() const {
    const bool untidy = !taken_over_ && (has_leftovers() || found_flags_);
    return {untidy ? leftover_count() + 2 : 0};
}

// An earlier owner's counters cannot be left running: the overflow of one might freeze ours.
void Counters::take_over() {
    if (takeover_cost() > Writes{}) {
        while (has_leftovers()) clear_one_leftover();
        clear_status(status_bits_);
        write_if_different(freeze, std::uint64_t{0});
    }
    if (mode_ == Mode::interrupt) mmio_.interrupt()->frozen_at.reset();
    taken_over_ = true;
}

void Counters::forget_state() {
    taken_over_ = false;
    find_leftovers(CounterMask{status_bits_}, [&](CounterIndex counter) {
        return control::enable.of(mmio_.read(control::reg(counter))) != 0;
    });
    found_flags_ = (mmio_.read(freeze) | mmio_.read(overflow_status)) != 0;
}

void Counters::add(Binding binding) {
    const auto& event = static_cast<const CpmuEvent&>(*binding.event);
    const CounterIndex counter = binding.counter;
    for (unsigned index = 0; index < layout_.filters().size(); ++index) {
        if (!layout_.filters()[index]) continue;
        write_if_different(filter::reg(counter, index),
                           index == filter::hdm ? event.hdm_filter : filter::off);
    }

    std::uint64_t replaced = control::enable.mask() | control::interrupt.mask() | control::freeze_all.mask() |
                             control::edge.mask() | control::invert.mask() | control::threshold.mask();
    std::uint64_t wanted = control::enable.mask() | event.condition;
    if (!event.fixed_counters[counter]) {
        replaced |= control::events.mask() | control::group.mask();
        wanted |= event.selection;
    }
    if (mode_ == Mode::interrupt) {
        wanted |= control::interrupt.mask() | control::freeze_all.mask();
        clear_status(bit_of(counter));
        write_if_different(counter_data(counter), std::uint64_t{0});  // puts off the next freeze
    }
    mmio_.write(control::reg(counter), (mmio_.read(control::reg(counter)) & ~replaced) | wanted);
}

void Counters::del(Binding binding) {
    const bus::Reg64 reg = control::reg(binding.counter);
    mmio_.write(reg, mmio_.read(reg) & ~(control::enable.mask() | control::interrupt.mask()));
}

void Counters::clear_status(std::uint64_t bits) {
    if (const std::uint64_t set = mmio_.read(overflow_status) & bits; set != 0)
        mmio_.write(overflow_status, set);
}

std::uint64_t Counters::value_of(CounterIndex counter) {
    const std::uint64_t data = mmio_.read(counter_data(counter));
    if (data == all_ones && mmio_.read(capability::reg) == all_ones) {
        throw Refusal(
            ENODEV,
            "The CXL device reads all ones, so it has been removed; restart perfcored when it is back.");
    }
    return data & largest_value();
}

// The status bit is the carry out of the counter. It stays until `clear_overflow`, after which the core takes
// new baselines, so any number of readings can fall between a wrap and its handler.
Reading Counters::read(Binding binding, OperationId /*operation*/) {
    const std::uint64_t value = value_of(binding.counter);
    if (mode_ == Mode::polled || (mmio_.read(overflow_status) & bit_of(binding.counter)) == 0) return {value};

    // The wrap may have come after the value was read.
    const std::uint64_t wrapped = value_of(binding.counter);
    const bool stuck = wrapped == largest_value();
    return {largest_value() + 1 + (stuck ? 0 : wrapped)};
}

void Counters::read_controls(std::span<const Binding> bindings, Controls& controls) {
    std::uint64_t ours = 0;
    for (const auto& [event, counter] : bindings) {
        ours |= bit_of(counter);
        controls.push_back(Control::read(mmio_, "Counter Configuration", control::reg(counter)));
        for (unsigned index = 0; index < layout_.filters().size(); ++index) {
            if (layout_.filters()[index])
                controls.push_back(Control::read(mmio_, "Filter Configuration", filter::reg(counter, index)));
        }
    }
    // It is read first, since an overflow can come at any moment.
    const Control frozen = Control::read(mmio_, "Freeze", freeze, ours);
    if (frozen.all_ones && mmio_.read(capability::reg) == all_ones) Control::refuse_all_ones(frozen.reg);
    if (!has_overflowed()) frozen.require(0);
}

CounterSource Counters::source_of(Binding binding) const {
    return {NamedRegister::of("Counter Data", counter_data(binding.counter)),
            "check the device's peak_per_second"};
}

// The status is clear again if the counter that overflowed has changed hands.
bool Counters::has_overflowed() {
    return mode_ == Mode::interrupt &&
           ((mmio_.read(overflow_status) & status_bits_) != 0 || mmio_.interrupt()->frozen_at);
}

std::optional<Time> Counters::frozen_since(Binding binding) {
    if (mode_ == Mode::polled || (mmio_.read(freeze) & bit_of(binding.counter)) == 0) return std::nullopt;
    return mmio_.interrupt()->frozen_at.value_or(Time::min());
}

// Every counter may have stuck in the same cycle.
Writes Counters::overflow_cost() const {
    return {mode_ == Mode::interrupt ? layout_.counters().size() + 2 : 0};
}

void Counters::clear_overflow() {
    const std::uint64_t flagged = mmio_.read(overflow_status) & status_bits_;
    for (const CounterIndex counter : layout_.counters()) {
        if ((flagged & bit_of(counter)) != 0 && value_of(counter) == largest_value())
            mmio_.write(counter_data(counter), 0);
    }
    if (flagged != 0) mmio_.write(overflow_status, flagged);
    mmio_.interrupt()->frozen_at.reset();
    mmio_.write(freeze, 0);
}

}  // namespace perfcore::cxl
