#include "backends/described/counters.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.hpp"

namespace perfcore::described {
namespace {

const DescribedEvent& described_event(Binding binding) {
    return static_cast<const DescribedEvent&>(*binding.event);
}

/// Whether the event, once it has stopped, leaves the field with another value than its idle one.
bool leaves_a_value(const Select& select, Binding old) {
    return select.idle && select.value_for(described_event(old).code).value_or(*select.idle) != *select.idle;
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
void Counters::Program::start(const Counter& counter, const Config* code) {
    if (counter.stops_to_select) stop(counter);
    preparations.insert(preparations.end(), counter.prepare.begin(), counter.prepare.end());
    for (const Select& select : counter.selects) {
        const auto value = code != nullptr ? select.value_for(*code) : 0;
        if (!value) continue;
        select.off&& counter.stops_to_select ? enables.push_back({select.field, *value})
                                             : set(select, *value);
    }
    if (counter.enable) enables.push_back(counter.enable->on);
}

void Counters::Program::set(const Select& select, std::uint64_t value) {
    std::erase_if(selects, [&](const Assignment& earlier) { return earlier.field == select.field; });
    selects.push_back({select.field, value});
}

Counters::Counters(std::shared_ptr<const Description> description, const Windows& windows, const Clock& clock)
    : PmuInstance(clock),
      description_(std::move(description)),
      clock_(clock),
      registers_(*description_, windows, meter()),
      restarts_(*description_, registers_, clock) {
    for (const Counter& counter : description_->counters) {
        if (!can_be_polled(counter.bank->width, static_cast<double>(peak_of(counter).value_or(1)))) {
            throw Refusal(
                EIO,
                "The sum of {} copies of the bank at {} would wrap too fast to poll; make them several PMUs.",
                registers_.copies(counter.offset), counter.bank->origin);
        }
    }
    registers_.check_identity();
    find_leftovers();
}

std::optional<std::uint64_t> Counters::peak_of(const Counter& counter) const {
    const auto& peak = counter.bank->peak_per_second;
    return peak ? std::optional(*peak * registers_.copies(counter.offset)) : std::nullopt;
}

// An enable that is on while another holds the counter still, as it may be from reset, is nobody's leftover.
void Counters::find_leftovers() {
    leftovers_.clear();
    std::vector<Switch> found;
    const auto is_off = [&](const Switch& each) {
        return each.shown_off && !registers_.register_where(each, true);
    };
    for (const Switch& enable : description_->enables) {
        if (is_off(enable)) return;
        if (enable.shown_off) found.push_back(enable);
    }
    bool counting = false;
    for (const Counter& counter : description_->counters) {
        const auto stopper = counter.stopper();
        if (stopper && is_off(*stopper)) continue;
        counting = true;
        if (stopper && stopper->shown_off) found.push_back(*stopper);
    }
    if (counting) leftovers_ = std::move(found);
}

std::string Counters::sign_of_leftovers() {
    if (leftovers_.empty()) return {};
    const Offset offset = leftovers_.front().shown_off->field.offset;
    return fmt::format("the register at {:#x} holds {:#x}", offset,
                       registers_.register_where(leftovers_.front(), true).value_or(0));
}

void Counters::take_over(const std::optional<Switch>& each) {
    if (each)
        std::erase_if(leftovers_, [&](const Switch& left) { return left.off.field == each->off.field; });
}

// The contract allows one write, so each copy takes a call.
void Counters::clear_one_leftover() {
    const Edit edit = edits_for(to_turn_off(leftovers_)).front();
    if (!registers_.write_to_one(edit, next_copy_++)) return;
    next_copy_ = 0;
    std::erase_if(leftovers_, [&](const Switch& left) { return left.off.field.offset == edit.offset; });
}

void Counters::forget_state() {
    running_.clear();
    begun_ = false;
    next_copy_ = 0;
    watches_.clear();
    find_leftovers();
}

const Counter& Counters::counter_of(Binding binding) const {
    return description_->counters.at(described_event(binding).fixed_counter.value_or(binding.counter));
}

Restarts::Running Counters::running_counters() const {
    const auto counters = running_ | std::views::values;
    return {counters.begin(), counters.end()};
}

Counters::Program Counters::program_for(const Change& change) const {
    Program program;
    for (const Binding old : change.stops) {
        const auto succeeds = [&](Binding next) { return &counter_of(next) == &counter_of(old); };
        if (std::ranges::none_of(change.starts, succeeds)) program.stop(counter_of(old));
        for (const Select& select : counter_of(old).selects) {
            if (leaves_a_value(select, old)) program.set(select, *select.idle);
        }
    }
    for (const Binding next : change.starts) program.start(counter_of(next), &described_event(next).code);
    add_filters(change, program);
    return program;
}

// Events that run together agree on each filter, so one that a kept event needs has its value already.
void Counters::add_filters(const Change& change, Program& program) const {
    for (const Select& filter : description_->filters) {
        const auto needs_it = [&](Binding each) {
            return filter.value_for(described_event(each).code).has_value();
        };
        if (std::ranges::any_of(change.kept, needs_it)) continue;
        if (const auto next = std::ranges::find_if(change.starts, needs_it); next != change.starts.end()) {
            program.set(filter, *filter.value_for(described_event(*next).code));
        } else if (std::ranges::any_of(change.stops,
                                       [&](Binding old) { return leaves_a_value(filter, old); })) {
            program.set(filter, *filter.idle);
        }
    }
}

std::vector<Assignment> Counters::switches_for_change(Assignment Switch::* position) const {
    std::vector<Assignment> assignments;
    for (const Switch& enable : description_->enables) {
        if (enable.off_to_change) assignments.push_back(enable.*position);
    }
    return assignments;
}

// Costs

Writes Counters::cost_of(const Program& program) const {
    return registers_.cost_of(to_turn_off(program.stops)) + registers_.cost_of(program.preparations) +
           registers_.cost_of(program.selects) + registers_.cost_of(program.enables);
}

Writes Counters::cost_to_begin() const {
    Writes writes = registers_.cost_of(description_->setup) + registers_.cost_of(description_->start);
    for (const Switch& enable : description_->enables) writes += registers_.cost_of(enable.on);
    return writes;
}

Writes Counters::cost_to_end() const {
    Writes writes = registers_.cost_of(description_->stop);
    for (const Switch& enable : description_->enables) writes += registers_.cost_of(enable.off);
    return writes;
}

Writes Counters::cost_to_interrupt() const {
    const Writes writes = registers_.cost_of(switches_for_change(&Switch::off)) +
                          registers_.cost_of(switches_for_change(&Switch::on));
    return writes == Writes{} ? writes : writes + restarts_.cost_to_pause();
}

Writes Counters::cost(const Change& change) const {
    const Writes writes = cost_of(program_for(change));
    if (change.starts.empty()) return change.kept.empty() ? writes + cost_to_end() : writes;
    if (!begun_) return writes + cost_to_begin();
    const bool may_begin = change.kept.empty() && change.stops.empty();
    return writes + std::max(cost_to_interrupt(), may_begin ? cost_to_begin() : Writes{});
}

Writes Counters::one_swap() const {
    Writes dearest;
    for (const Counter& counter : description_->counters) {
        Program program;
        program.start(counter, nullptr);
        for (const Select& filter : description_->filters) program.set(filter, 0);
        dearest = std::max(dearest, cost_of(program));
    }
    return dearest + cost_to_interrupt();
}

Writes Counters::one_turn() const {
    Writes stop;
    for (const Counter& counter : description_->counters) {
        Program program;
        program.stop(counter);
        for (const auto* fields : {&counter.selects, &description_->filters}) {
            for (const Select& select : *fields) {
                if (select.idle) program.set(select, 0);
            }
        }
        stop = std::max(stop, cost_of(program));
    }
    return cost_to_begin() + one_swap() + steps_to_read() + stop + cost_to_end();
}

// Changes

void Counters::run(Program program) {
    std::erase_if(program.stops, [&](const Switch& each) {
        return registers_.copies(each.off.field.offset) == 1 && registers_.is_seen_off(each);
    });
    registers_.write(to_turn_off(program.stops));
    registers_.run(program.preparations);
    registers_.write(program.selects);
    registers_.write(program.enables);
}

void Counters::apply(const Change& change) {
    // First, since the core counts a change as made even if a register refuses it.
    for (const Binding old : change.stops) {
        running_.extract(old.event);
        watches_.erase(old.event);
    }
    const Restarts::Running kept = running_counters();
    for (const Binding next : change.starts) {
        running_.emplace(next.event, &counter_of(next));
        watches_.erase(next.event);
    }
    const bool begins = !change.starts.empty() && !begun_;
    const bool ends = running_.empty();
    if (ends) begun_ = false;
    polled_in_.reset();

    if (begins) registers_.run(description_->setup);
    if (begins || change.starts.empty() || cost_to_interrupt() == Writes{}) {
        run(program_for(change));
    } else {
        for (auto& [event, watch] : watches_) watch.note_restart();
        restarts_.pause_for(kept, [&] {
            registers_.write(switches_for_change(&Switch::off));
            run(program_for(change));
            registers_.write(switches_for_change(&Switch::on));
        });
    }
    for (const Binding binding : change.starts) take_over(counter_of(binding).stopper());

    const std::vector<Switch>& enables = description_->enables;
    if (begins) {
        for (const Switch& enable : enables) {
            registers_.write(enable.on);
            take_over(enable);
        }
        registers_.run(description_->start);
        restarts_.note_beginning();
        begun_ = true;
    } else if (ends) {
        for (const Switch& enable : enables | std::views::reverse) registers_.write(enable.off);
        registers_.run(description_->stop);
    }
    changed_at_ = clock_.now();
}

// Readings

// A write limit is better spent on counting. Under one, a flag watches only until it is first set.
bool Counters::clears_flags() const {
    const auto has_flag = [](const Counter& counter) { return counter.overflow.has_value(); };
    return meter().limits().empty() && std::ranges::any_of(description_->counters, has_flag);
}

// A restart or a flag takes its write when it is due, however often the counter is read.
bool Counters::can_be_looked_at() const {
    return read_cost() == Writes{} || (description_->poll.empty() && meter().limits().empty());
}

Reading Counters::read(Binding binding, OperationId operation) {
    const Counter& counter = counter_of(binding);
    if (std::exchange(polled_in_, operation) != operation) registers_.run(description_->poll);
    if (restarts_.keep_going(counter, [&] { return running_counters(); })) {
        for (auto& [event, watch] : watches_) watch.note_restart();
    }
    const std::uint64_t value = watches_[binding.event].read(counter, registers_, saturation_[&counter],
                                                             clock_, meter().limits().empty());
    return restarts_.reading_of(counter, value);
}

void Counters::read_controls(std::span<const Binding> bindings, Controls& controls) {
    for (const Switch& enable : description_->enables) require_on(enable);
    for (const Field& field : description_->watched)
        controls.push_back(registers_.read_control("setup", field));
    for (const Binding binding : bindings) {
        const Counter& counter = counter_of(binding);
        if (counter.enable) require_on(*counter.enable);
        const auto add = [&](const char* name, const Select& select) {
            if (select.value_for(described_event(binding).code))
                controls.push_back(registers_.read_control(name, select.field));
        };
        for (const Select& select : counter.selects) add("select", select);
        for (const Select& filter : description_->filters) add("filter", filter);
    }
}

void Counters::require_on(const Switch& enable) {
    // A status bit may take a moment to follow the register that sets it.
    const bool may_lag = enable.shown_off && enable.shown_off->field != enable.on.field &&
                         clock_.now() - changed_at_ < std::chrono::milliseconds{1};
    if (may_lag || !registers_.is_seen_off(enable)) return;
    throw Refusal(EIO,
                  "The register at {:#x} holds {:#x}, by which the counter is no longer enabled, so "
                  "something else has written to "
                  "the device or reset it; stop that, and enable the event again.",
                  enable.shown_off->field.offset, registers_.read_whole(enable.shown_off->field.offset));
}

CounterSource Counters::source_of(Binding binding) const {
    const Counter& counter = counter_of(binding);
    return {
        {"register", counter.offset},
        fmt::format("check width, counts_down and peak_per_second in the bank at {}", counter.bank->origin)};
}

}  // namespace perfcore::described
