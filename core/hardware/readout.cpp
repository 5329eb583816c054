#include "core/hardware/readout.hpp"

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

// A suspend or a fault loses what was counted since the last reading, and only a reading reveals either. So
// real registers are read every second even if they cannot wrap, unless that spends a write budget.
std::optional<Duration> poll_interval(const Seat& seat) {
    constexpr Duration most_to_lose = std::chrono::seconds{1};
    const ManagedPmu& pmu = seat.slot->pmu();
    const bool is_free = seat.instance->read_cost() == Writes{} || pmu.policy.write_limits.empty();
    const bool watched = pmu.real_device && pmu.info().has_registers && is_free;
    const auto wrap = shortest_wrap(seat.slot->event().shape);
    if (!wrap) return watched ? std::optional(most_to_lose) : std::nullopt;
    return watched ? std::min(*wrap / 2, most_to_lose) : *wrap / 2;
}

}  // namespace

// Reads the whole group before it uses any of it, so that its members agree on the time or all go without.
template <typename Use>
bool Readout::read_each(Place& place, Use use) {
    boost::container::small_vector<std::pair<Seat*, Reading>, 8> readings;
    for (const auto& slot : place.lineup()) {
        Seat& seat = seating_.seat_of(*slot);
        if (seat.read_in != agenda_.sweep()) readings.emplace_back(&seat, Reading{});
    }
    if (readings.empty()) return true;

    const Duration context_time = place.time();
    const Seat* asked = nullptr;
    std::optional<std::string> failure;
    try {
        for (auto& [seat, reading] : readings) {
            asked = seat;
            reading = seat->instance->read(seat->binding(), agenda_.sweep());
        }
    } catch (const Refusal& refusal) {
        failure = refusal.what();
    }
    // Asked after the reads, so that no suspend can fall between the question and them.
    if (place.has_registers() && agenda_.lookout().has_slept()) {
        place.add_gap();
        return false;
    }
    if (failure) {
        if (asked->slot->pmu().info().has_registers) agenda_.lookout().give_up(*asked->instance, *failure);
        place.fail(*failure);
        return false;
    }

    const Time now = agenda_.now();
    for (const auto& [seat, reading] : readings) {
        Slot& slot = *seat->slot;
        use(*seat, reading, context_time - slot.accounted_until, now);
        ++slot.pmu().stats.reads;
        slot.accounted_until = context_time;
        slot.accounted_in = seat->read_in = agenda_.sweep();
        seat->last = reading;
        seat->read_at = now;
    }
    return true;
}

void Readout::add_reading_price(const Place& place, Price& price) const {
    for (const auto& slot : place.lineup()) {
        const Seat& seat = seating_.seat_of(*slot);
        if (seat.read_in != agenda_.sweep()) price.add(*seat.instance, seat.instance->read_cost());
    }
}

bool Readout::begin(Place& place) {
    place.account_wait();
    return read_each(place, [](const Seat&, const Reading&, Duration, Time) {});
}

bool Readout::take(Place& place) {
    return read_each(place, [&](Seat& seat, const Reading& reading, Duration elapsed, Time now) {
        Slot& slot = *seat.slot;
        const CounterShape& shape = slot.event().shape;
        Tally stretch{.raw = (reading.raw - seat.last.raw) & low_bits(shape.bits),
                      .enabled = elapsed,
                      .running = elapsed};
        if (reading.times && seat.last.times) {
            stretch.running = reading.times->running - seat.last.times->running;
            stretch.enabled = std::max(reading.times->enabled - seat.last.times->enabled, stretch.running);
            stretch.hidden_wait = stretch.enabled - stretch.running;
            watch_kernel_time(place, seat, stretch.enabled, elapsed);
        }
        if (const auto wrap = shortest_wrap(shape); wrap && now - seat.read_at >= *wrap)
            stretch.late_polls = 1;
        slot.add_run(stretch);
        if (reading.times && seat.last.times) slot.add_wait(reading.times->paused - seat.last.times->paused);

        if (slot.due_at() && slot.tally().raw >= slot.due_at()) {
            slot.cue->due_at.reset();
            slot.cue->on_due(place.context().whereabouts());
        }
    });
}

// On a CPU the kernel's enabled time never stands still, unless the kernel has dropped the event. Its clock
// can be as coarse as a timer tick.
void Readout::watch_kernel_time(const Place& place, Seat& seat, Duration enabled, Duration elapsed) {
    constexpr Duration longest_standstill = std::chrono::milliseconds{100};
    if (place.context().task() || !seat.leads) return;
    seat.standstill = enabled == Duration::zero() ? seat.standstill + elapsed : Duration::zero();
    if (seat.standstill > longest_standstill) agenda_.lookout().reopen_kernel_events(*place.context().cpu());
}

bool Readout::is_current(const Place& place) const {
    return std::ranges::all_of(
        place.lineup(), [&](const auto& slot) { return seating_.seat_of(*slot).read_at == agenda_.now(); });
}

bool Readout::lacks_alarm(const Slot& slot) const {
    return slot.due_at() && seating_.seat_of(slot).alarm_at != slot.due_at();
}

bool Readout::lacks_alarm(const Place& place) const {
    return std::ranges::any_of(place.lineup(), [&](const auto& slot) { return lacks_alarm(*slot); });
}

void Readout::add_alarm_price(const Place& place, Price& price) const {
    for (const auto& slot : place.lineup()) {
        PmuInstance& instance = *seating_.seat_of(*slot).instance;
        if (lacks_alarm(*slot)) price.add(instance, instance.alarm_cost());
    }
}

void Readout::set_alarms(Place& place) {
    for (const auto& slot : place.lineup()) {
        if (!lacks_alarm(*slot)) continue;
        Seat& seat = seating_.seat_of(*slot);
        seat.alarm_at = slot->due_at();
        try {
            const auto reloaded =
                seat.instance->set_alarm(seat.binding(), *slot->due_at() - slot->tally().raw);
            seat.last.raw = reloaded.value_or(seat.last.raw);
        } catch (const Refusal& refusal) {
            place.fail(refusal.what());
        }
    }
}

std::optional<Time> Readout::poll_deadline(const Place& place) const {
    std::optional<Time> deadline;
    for (const auto& slot : place.lineup()) {
        const Seat& seat = seating_.seat_of(*slot);
        if (const auto interval = poll_interval(seat))
            deadline = std::min(deadline.value_or(Time::max()), seat.read_at + *interval);
    }
    return deadline;
}

}  // namespace perfcore
