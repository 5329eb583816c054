#include "core/hardware/counter_reader.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace perfcore {
namespace {

std::optional<Duration> shortest_wrap(const CounterShape& shape) {
    constexpr Duration longest = std::chrono::hours{24 * 365};
    if (shape.bits >= 64) return std::nullopt;
    ensure(shape.peak_per_second > 0, "a narrow counter has a peak rate");
    const Uint128 ns = (Uint128{std::nano::den} << shape.bits) / shape.peak_per_second;
    return Duration{static_cast<Duration::rep>(std::min<Uint128>(ns, nanoseconds(longest)))};
}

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
    const auto wrap = shortest_wrap(programmed.shared->event().shape);
    return wrap ? std::min(*wrap / 2, interval.value_or(Duration::max())) : interval;
}

}  // namespace

// Reads the whole group before it uses any of it, so that its members agree on the time or all go without.
template <typename Use>
bool CounterReader::read_each(SchedGroup& group, Use use) {
    boost::container::small_vector<std::pair<ProgrammedEvent*, Reading>, 8> readings;
    for (const auto& shared : group.members()) {
        ProgrammedEvent& programmed = hw_.at(*shared);
        if (programmed.read_in != operations_.current()) readings.emplace_back(&programmed, Reading{});
    }
    if (readings.empty()) return true;

    const Duration context_time = group.time();
    const ProgrammedEvent* asked = nullptr;
    std::optional<std::string> failure;
    try {
        for (auto& [programmed, reading] : readings) {
            asked = programmed;
            reading = programmed->instance->read(programmed->binding(), operations_.current());
        }
    } catch (const Refusal& refusal) {
        failure = refusal.what();
    }
    // Asked after the reads, so that no suspend can fall between the question and them.
    if (group.has_registers() && operations_.monitor().has_slept()) {
        group.add_gap();
        return false;
    }
    if (failure) {
        if (asked->shared->pmu().info().has_registers)
            operations_.monitor().give_up(*asked->instance, *failure);
        group.fail(*failure);
        return false;
    }

    const Time now = operations_.now();
    for (const auto& [programmed, reading] : readings) {
        SharedEvent& shared = *programmed->shared;
        use(*programmed, reading, context_time - shared.accounted_until, now);
        ++shared.pmu().stats.reads;
        shared.accounted_until = context_time;
        shared.accounted_in = programmed->read_in = operations_.current();
        programmed->last = reading;
        programmed->read_at = now;
    }
    return true;
}

void CounterReader::add_reading_price(const SchedGroup& group, Price& price) const {
    for (const auto& shared : group.members()) {
        const ProgrammedEvent& programmed = hw_.at(*shared);
        if (programmed.read_in != operations_.current())
            price.add(*programmed.instance, programmed.instance->read_cost());
    }
}

bool CounterReader::begin(SchedGroup& group) {
    group.account_wait();
    return read_each(group, [](const ProgrammedEvent&, const Reading&, Duration, Time) {});
}

bool CounterReader::take(SchedGroup& group) {
    return read_each(
        group, [&](ProgrammedEvent& programmed, const Reading& reading, Duration elapsed, Time now) {
            SharedEvent& shared = *programmed.shared;
            const CounterShape& shape = shared.event().shape;
            Totals stretch{.raw = (reading.raw - programmed.last.raw) & low_bits(shape.bits),
                           .enabled = elapsed,
                           .running = elapsed};
            if (reading.times && programmed.last.times) {
                stretch.running = reading.times->running - programmed.last.times->running;
                stretch.enabled =
                    std::max(reading.times->enabled - programmed.last.times->enabled, stretch.running);
                stretch.hidden_wait = stretch.enabled - stretch.running;
                watch_kernel_time(group, programmed, stretch.enabled, elapsed);
            }
            if (const auto wrap = shortest_wrap(shape); wrap && now - programmed.read_at >= *wrap)
                stretch.late_polls = 1;
            shared.add_run(stretch);
            if (reading.times && programmed.last.times)
                shared.add_wait(reading.times->paused - programmed.last.times->paused);

            if (shared.due_at() && shared.totals().raw >= shared.due_at()) {
                shared.trigger->due_at.reset();
                shared.trigger->on_due(group.context().sample_origin());
            }
        });
}

// On a CPU the kernel's enabled time never stands still, unless the kernel has dropped the event. Its clock
// can be as coarse as a timer tick.
void CounterReader::watch_kernel_time(const SchedGroup& group, ProgrammedEvent& programmed, Duration enabled,
                                      Duration elapsed) {
    constexpr Duration longest_standstill = std::chrono::milliseconds{100};
    if (group.context().task() || !programmed.leads) return;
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
        return operations_.now() - programmed.read_at > longest_age(programmed).value_or(Duration::max());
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
            const auto reloaded = programmed.instance->set_alarm(programmed.binding(),
                                                                 *shared->due_at() - shared->totals().raw);
            programmed.last.raw = reloaded.value_or(programmed.last.raw);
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

}  // namespace perfcore
