#include "core/hardware/counter_reader.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace perfcore {
namespace {

// A reading that costs writes may be refused just when its event is disabled, which loses the stretch since
// the last one. So there is an age at which it is renewed. Others can always be had.
std::optional<Duration> longest_age(const ProgrammedEvent& programmed) {
    constexpr int windows = 4;
    const WriteLimits& limits = programmed.instance->meter().limits();
    if (limits.empty() || programmed.instance->read_cost() == Writes{}) return std::nullopt;
    return windows * pace_of(limits, capacity_of(limits));
}

// A suspend or a fault loses what was counted since the last reading, and only a reading reveals either. So
// real registers are read every second even if they cannot wrap, unless that spends a write budget. A
// reconciler renews old readings whenever it writes, which is not enough if other PMUs can spend its budget.
std::optional<Duration> poll_interval(const ProgrammedEvent& programmed) {
    const ManagedPmu& pmu = programmed.shared->pmu();
    std::optional<Duration> interval = longest_age(programmed);
    if (!interval && pmu.real_device && pmu.info().has_registers) {
        interval = std::chrono::seconds{1};
    } else if (pmu.policy.budget.empty()) {
        interval.reset();
    }
    if (const auto own = programmed.instance->poll_interval())
        interval = std::min(*own, interval.value_or(*own));
    const auto wrap = shortest_wrap(programmed.shared->event().shape);
    return wrap ? std::min(*wrap / 2, interval.value_or(Duration::max())) : interval;
}

bool can_be_looked_at(const ProgrammedEvent& programmed) {
    return programmed.has_registers() && programmed.instance->can_be_looked_at();
}

}  // namespace

// Reads the whole group before any of it is used, so that its members agree on the time or all go without.
bool CounterReader::sight(SchedGroup& group, Sightings& sightings, Purpose purpose) {
    const bool has_registers = group.has_registers();
    const Time started = has_registers ? operations_.now() : Time{};
    const ProgrammedEvent* asked = nullptr;
    std::optional<std::string> failure;
    try {
        for (auto& [programmed, reading, frozen_since] : sightings) {
            asked = programmed;
            reading = programmed->instance->read(programmed->binding(), operations_.current());
        }
        const Time ended = has_registers ? operations_.now() : Time{};
        for (auto& [programmed, reading, frozen_since] : sightings) {
            if (!programmed->has_registers()) continue;
            asked = programmed;
            PmuInstance& instance = *programmed->instance;
            const Binding binding = programmed->binding();
            if (controls_checked_in_ != operations_.current()) controls_.check(instance, {&binding, 1});
            const CounterWatch::Value seen{reading.raw, started, ended};
            if (purpose == Purpose::baseline) {
                if (!programmed->watch) programmed->watch = new CounterWatch;
                programmed->watch->begin(seen);
            } else if (const auto unbelieved =
                           programmed->watch->check(instance, binding, seen, purpose == Purpose::reading)) {
                programmed->last.raw += unbelieved;
                programmed->shared->add_gap();
            }
            if (purpose == Purpose::reading) frozen_since = instance.frozen_since(binding);
        }
    } catch (const Refusal& refusal) {
        failure = refusal.what();
    }
    // Asked after the reads, so that no suspend can fall between the question and them.
    if (has_registers && operations_.monitor().has_slept()) {
        group.add_gap();
        return false;
    }
    if (!failure) return true;
    if (asked->has_registers()) {
        group.add_gap();
        operations_.monitor().give_up(*asked->instance, *failure);
    }
    group.fail(*failure);
    return false;
}

template <typename Use>
bool CounterReader::read_each(SchedGroup& group, Purpose purpose, Use use) {
    Sightings sightings;
    for (const auto& shared : group.members()) {
        ProgrammedEvent& programmed = hw_.at(*shared);
        if (programmed.read_in != operations_.current()) sightings.push_back({&programmed});
    }
    if (sightings.empty()) return true;

    // The kernel times its events itself, so a long read of them need not ask our clock for each.
    const bool is_kernels = !group.has_registers() && group.members().front()->pmu().is_the_kernels();
    const Duration context_time = is_kernels ? group.time_of_operation() : group.time();
    if (!sight(group, sightings, purpose)) return false;

    const Time now = is_kernels ? operations_.time_of_operation() : operations_.now();
    for (const Sighting& sighting : sightings) {
        ProgrammedEvent& programmed = *sighting.programmed;
        SharedEvent& shared = *programmed.shared;
        use(sighting, std::max(context_time - shared.accounted_until, Duration::zero()), now);
        ++shared.pmu().stats.reads;
        shared.accounted_until = std::max(shared.accounted_until, context_time);
        shared.accounted_in = programmed.read_in = operations_.current();
        programmed.last = sighting.reading;
        programmed.read_at = now;
    }
    return true;
}

void CounterReader::look(SchedGroup& group) {
    Sightings sightings;
    for (const auto& shared : group.members()) {
        if (can_be_looked_at(hw_.at(*shared))) sightings.push_back({&hw_.at(*shared)});
    }
    sight(group, sightings, Purpose::look);
}

template <typename Check>
std::optional<std::string> CounterReader::check_each_instance(Check check) {
    for (const auto& [instance, bindings] : hw_.in_registers()) {
        try {
            check(*instance, {bindings.data(), bindings.size()});
        } catch (const Refusal& refusal) {
            if (operations_.monitor().has_slept()) break;  // That explains it, and has its own remedy.
            operations_.monitor().give_up(*instance, refusal.what());
            return refusal.what();
        }
    }
    controls_checked_in_ = operations_.current();
    return std::nullopt;
}

std::optional<std::string> CounterReader::before_change(std::span<SchedGroup* const> running) {
    bool frozen = false;
    auto failure = check_each_instance([&](PmuInstance& instance, std::span<const Binding> bindings) {
        controls_.check(instance, bindings);
        frozen = frozen || std::ranges::any_of(bindings, [&](Binding each) {
                     return instance.frozen_since(each).has_value();
                 });
    });
    if (failure || !frozen) return failure;
    for (SchedGroup* group : running) take(*group);
    return std::nullopt;
}

std::optional<std::string> CounterReader::after_change() {
    controls_.forget();
    return check_each_instance([&](PmuInstance& instance, std::span<const Binding> bindings) {
        controls_.remember(instance, bindings);
    });
}

void CounterReader::add_reading_price(const SchedGroup& group, Price& price) const {
    for (const auto& shared : group.members()) {
        const ProgrammedEvent& programmed = hw_.at(*shared);
        if (programmed.read_in != operations_.current() && programmed.instance->meter().budget() != nullptr)
            price.add(*programmed.instance, programmed.instance->read_cost());
    }
}

bool CounterReader::begin(SchedGroup& group) {
    group.account_wait();
    return read_each(group, Purpose::baseline, [](const Sighting&, Duration, Time) {});
}

bool CounterReader::take(SchedGroup& group) {
    return read_each(group, Purpose::reading, [&](const Sighting& sighting, Duration elapsed, Time now) {
        add_stretch(group, sighting, elapsed, now);
        const SharedEvent& shared = *sighting.programmed->shared;
        if (shared.due_at() && shared.totals().raw >= shared.due_at()) {
            shared.trigger->due_at.reset();
            shared.trigger->on_due(group.context().sample_origin());
        }
    });
}

void CounterReader::add_stretch(const SchedGroup& group, const Sighting& sighting, Duration elapsed,
                                Time until) {
    const auto& [programmed, reading, frozen_since] = sighting;
    SharedEvent& shared = *programmed->shared;
    const CounterShape& shape = shared.event().shape;
    const Reading& last = programmed->last;

    Duration paused = reading.paused - last.paused;
    Totals stretch{.raw = (reading.raw - last.raw) & low_bits(shape.bits)};
    if (reading.times && last.times) {
        stretch.running = reading.times->running - last.times->running;
        stretch.enabled = std::max(reading.times->enabled - last.times->enabled, stretch.running);
        stretch.hidden_waits = stretch.enabled > stretch.running ? 1 : 0;
        watch_kernel_time(group, *programmed, stretch.enabled, elapsed);
        if (reading.dropped) operations_.monitor().reopen_kernel_events(*group.context().cpu());
    } else {
        paused = std::min(paused, elapsed);
        if (frozen_since == Time::min() || reading.gaps != last.gaps) {
            stretch.gaps = 1;
        } else if (frozen_since) {
            stretch.frozen = std::clamp(until - *frozen_since, Duration::zero(), elapsed - paused);
        }
        stretch.enabled = elapsed - paused;
        stretch.running = stretch.enabled - stretch.frozen;
    }
    // A frozen counter cannot have wrapped.
    if (const auto wrap = shortest_wrap(shape); wrap && until - programmed->read_at - stretch.frozen >= *wrap)
        stretch.wraps = 1;
    shared.add_pause(paused);
    shared.add_run(stretch);
}

// On a CPU the kernel's enabled time never stands still, unless the kernel has dropped the event. Its clock
// can be as coarse as a timer tick.
void CounterReader::watch_kernel_time(const SchedGroup& group, ProgrammedEvent& programmed, Duration enabled,
                                      Duration elapsed) {
    constexpr Duration longest_standstill = std::chrono::milliseconds{100};
    if (group.has_timeline() || !programmed.leads) return;
    programmed.standstill = enabled == Duration::zero() ? programmed.standstill + elapsed : Duration::zero();
    if (programmed.standstill > longest_standstill)
        operations_.monitor().reopen_kernel_events(*group.context().cpu());
}

bool CounterReader::is_current(const SchedGroup& group) const {
    return std::ranges::all_of(
        group.members(), [&](const auto& shared) { return hw_.at(*shared).read_at == operations_.now(); });
}

bool CounterReader::has_old_reading(const SchedGroup& group) const {
    return std::ranges::any_of(group.members(), [&](const auto& shared) {
        const ProgrammedEvent& programmed = hw_.at(*shared);
        const auto longest = longest_age(programmed);
        return longest && operations_.now() - programmed.read_at > *longest;
    });
}

bool CounterReader::lacks_alarm(const SharedEvent& shared) const {
    return shared.due_at() && hw_.at(shared).alarm_at != shared.due_at();
}

bool CounterReader::lacks_alarm(const SchedGroup& group) const {
    return std::ranges::any_of(group.members(), [&](const auto& shared) { return lacks_alarm(*shared); });
}

void CounterReader::add_alarm_price(const SchedGroup& group, Price& price) const {
    for (const auto& shared : group.members()) {
        PmuInstance& instance = *hw_.at(*shared).instance;
        if (!lacks_alarm(*shared)) continue;
        price.add(instance, instance.alarm_cost());
        // That is for its own overflow, and for one that another counter may reach by itself meanwhile.
        price.add_headroom(instance, instance.overflow_cost() * 2);
    }
}

bool CounterReader::set_alarms(SchedGroup& group) {
    if (!lacks_alarm(group)) return false;
    for (const auto& shared : group.members()) {
        if (!lacks_alarm(*shared)) continue;
        ProgrammedEvent& programmed = hw_.at(*shared);
        programmed.alarm_at = shared->due_at();
        try {
            const Time now = operations_.now();
            const auto reloaded = programmed.instance->set_alarm(programmed.binding(),
                                                                 *shared->due_at() - shared->totals().raw);
            if (!reloaded) continue;
            programmed.last.raw = *reloaded;
            programmed.watch->begin({*reloaded, now, now});
        } catch (const Refusal& refusal) {
            group.fail(refusal.what());
        }
    }
    return true;
}

std::optional<Time> CounterReader::poll_deadline(const SchedGroup& group) const {
    std::optional<Time> deadline;
    for (const auto& shared : group.members()) {
        const ProgrammedEvent& programmed = hw_.at(*shared);
        if (const auto interval = poll_interval(programmed))
            deadline = std::min(deadline.value_or(Time::max()), programmed.read_at + *interval);
    }
    return deadline;
}

Time CounterReader::look_deadline(const SchedGroup& group) const {
    Time deadline = Time::max();
    for (const auto& shared : group.members()) {
        const ProgrammedEvent& programmed = hw_.at(*shared);
        if (can_be_looked_at(programmed))
            deadline = std::min(deadline, programmed.watch->next_look(shared->event().shape));
    }
    return deadline;
}

}  // namespace perfcore
