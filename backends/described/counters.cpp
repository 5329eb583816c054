#include "backends/described/counters.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::described {
namespace {

const DescribedEvent& described_event(Binding binding) {
    return static_cast<const DescribedEvent&>(*binding.event);
}

std::vector<Assignment> to_turn_off(const std::vector<Switch>& switches) {
    std::vector<Assignment> assignments;
    for (const Switch& each : switches) assignments.push_back(each.off);
    return assignments;
}

}  // namespace

void Counters::Program::stop(const Counter& counter) {
    if (const auto stopper = counter.stopper()) stops.push_back(*stopper);
}

// The counter may be running, for the event before or for an earlier owner. A select that stops it is also
// what starts it, so it goes last.
void Counters::Program::start(const Counter& counter, const Config& code) {
    if (counter.stops_to_select) stop(counter);
    for (const Select& select : counter.selects) {
        auto& step = select.off && counter.stops_to_select ? enables : selects;
        step.push_back({select.field, select.value_for(code)});
    }
    if (counter.enable) enables.push_back(counter.enable->on);
}

Writes Counters::Program::cost() const {
    return {edits_for(to_turn_off(stops)).size() + edits_for(selects).size() + edits_for(enables).size()};
}

Counters::Counters(std::shared_ptr<const Description> description, std::shared_ptr<bus::Mmio> window,
                   const Clock& clock)
    : PmuInstance(clock),
      description_(std::move(description)),
      clock_(clock),
      registers_(*description_, std::move(window), meter()) {
    check_identity();
    find_leftovers();
}

void Counters::check_identity() {
    for (const Check& check : description_->checks) {
        const std::uint64_t found = registers_.read(check.field);
        if (found >= check.at_least && found <= check.at_most) continue;
        const std::string range =
            check.at_least == check.at_most ? "" : fmt::format(" to {:#x}", check.at_most);
        throw Refusal(
            EIO,
            "The device has {:#x} in the field at {:#x} where {} expects {:#x}{}{}; check the bus's address, "
            "and that this is the device described and is powered.",
            found, check.field.offset, check.origin, check.at_least, range,
            check.about.empty() ? "" : fmt::format(" ({})", quote(check.about)));
    }
}

// An enable that is on while another holds the counter still, as it may be from reset, is nobody's leftover.
void Counters::find_leftovers() {
    leftovers_.clear();
    std::vector<Assignment> found;
    for (const Switch& enable : description_->enables) {
        if (registers_.is_seen_off(enable)) return;
        if (enable.shown_off) found.push_back(enable.off);
    }
    bool counting = false;
    for (const Counter& counter : description_->counters) {
        const auto stopper = counter.stopper();
        if (stopper && registers_.is_seen_off(*stopper)) continue;
        counting = true;
        if (stopper && stopper->shown_off) found.push_back(stopper->off);
    }
    if (counting) leftovers_ = std::move(found);
}

void Counters::take_over(const std::optional<Switch>& each) {
    if (each) std::erase_if(leftovers_, [&](const Assignment& off) { return off.field == each->off.field; });
}

void Counters::clear_one_leftover() {
    const Edit edit = edits_for(leftovers_).front();
    std::erase_if(leftovers_, [&](const Assignment& off) { return off.field.offset == edit.offset; });
    registers_.write(edit);
}

void Counters::forget_state() {
    running_.clear();
    begun_ = false;
    watches_.clear();
    find_leftovers();
}

const Counter& Counters::counter_of(Binding binding) const {
    return description_->counters.at(described_event(binding).fixed_counter.value_or(binding.counter));
}

Counters::Program Counters::program_for(const Change& change) const {
    Program program;
    for (const Binding old : change.stops) {
        const auto succeeds = [&](Binding next) { return &counter_of(next) == &counter_of(old); };
        if (std::ranges::none_of(change.starts, succeeds)) program.stop(counter_of(old));
    }
    for (const Binding next : change.starts) program.start(counter_of(next), described_event(next).code);
    return program;
}

Writes Counters::cost(const Change& change) const {
    Writes writes = program_for(change).cost();
    if (change.starts.empty()) {
        if (change.kept.empty()) writes += cost_to_end();
    } else if (!begun_ || (change.kept.empty() && change.stops.empty())) {
        writes += cost_to_begin();
    }
    return writes;
}

Writes Counters::one_swap() const {
    Writes dearest;
    for (const Counter& counter : description_->counters) {
        Program program;
        program.start(counter, {});
        dearest = std::max(dearest, program.cost());
    }
    return dearest;
}

Writes Counters::one_turn() const {
    const auto can_stop = [](const Counter& counter) { return counter.stopper().has_value(); };
    const Writes stop{std::ranges::any_of(description_->counters, can_stop) ? 1U : 0U};
    return cost_to_begin() + one_swap() + stop + cost_to_end();
}

void Counters::apply(const Change& change) {
    // First, since the core counts a change as made even if a register refuses it.
    for (const Binding old : change.stops) {
        running_.extract(old.event);
        watches_.erase(old.event);
    }
    for (const Binding next : change.starts) {
        running_.insert(next.event);
        watches_.erase(next.event);
    }
    const bool begins = !change.starts.empty() && !begun_;
    const bool ends = running_.empty();
    if (ends) begun_ = false;

    if (begins) {
        for (const Assignment& assignment : description_->setup) registers_.write(assignment);
    }
    Program program = program_for(change);
    std::erase_if(program.stops, [&](const Switch& each) { return registers_.is_seen_off(each); });
    for (const auto& step : {to_turn_off(program.stops), program.selects, program.enables}) {
        for (const Edit& edit : edits_for(step)) registers_.write(edit);
    }
    for (const Binding binding : change.starts) take_over(counter_of(binding).stopper());

    const std::vector<Switch>& enables = description_->enables;
    if (begins) {
        for (const Switch& enable : enables) {
            registers_.write(enable.on);
            take_over(enable);
        }
        begun_ = true;
    } else if (ends) {
        for (const Switch& enable : enables | std::views::reverse) registers_.write(enable.off);
    }
    changed_at_ = clock_.now();
}

// A write limit is better spent on counting. Under one, a flag watches only until it is first set.
bool Counters::clears_flags() const {
    const auto has_flag = [](const Counter& counter) { return counter.overflow.has_value(); };
    return meter().limits().empty() && std::ranges::any_of(description_->counters, has_flag);
}

// A device that is reset or powered down shows a value that could also be a wrap's.
Reading Counters::read(Binding binding, OperationId /*operation*/) {
    const Counter& counter = counter_of(binding);
    WrapWatch& watch = watches_[binding.event];
    const std::uint64_t before = watch.last_value();
    const std::uint64_t value = watch.read(counter, registers_, clock_, meter().limits().empty());
    if (value < before || value == 0 || value == low_bits(counter.bank->width)) check_identity();
    return {value};
}

void Counters::read_controls(std::span<const Binding> bindings, Controls& controls) {
    for (const Switch& enable : description_->enables) require_on(enable);
    for (const Field& field : description_->watched)
        controls.push_back(registers_.read_control("setup", field));
    for (const Binding binding : bindings) {
        const Counter& counter = counter_of(binding);
        if (counter.enable) require_on(*counter.enable);
        for (const Select& select : counter.selects)
            controls.push_back(registers_.read_control("select", select.field));
    }
}

void Counters::require_on(const Switch& enable) {
    // A status bit may take a moment to follow the register that sets it.
    const bool may_lag = enable.shown_off && enable.shown_off->field != enable.on.field &&
                         clock_.now() - changed_at_ < std::chrono::milliseconds{1};
    if (may_lag || !registers_.is_seen_off(enable)) return;
    throw Refusal(
        EIO,
        "By the register at {:#x} the counter is no longer enabled, so something else has written to "
        "the device or reset it; stop that, and enable the event again.",
        enable.shown_off->field.offset);
}

CounterSource Counters::source_of(Binding binding) const {
    const Counter& counter = counter_of(binding);
    return {
        {"register", counter.offset},
        fmt::format("check width, counts_down and peak_per_second in the bank at {}", counter.bank->origin)};
}

}  // namespace perfcore::described
