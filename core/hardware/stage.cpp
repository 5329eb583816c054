#include "core/hardware/stage.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace perfcore {
namespace {

bool holds(const std::vector<Place*>& places, const Place& place) {
    return std::ranges::find(places, &place) != places.end();
}

}  // namespace

Stage::Stage(Agenda& agenda, ManagedPmu* pmu, PmuInstance* instance)
    : agenda_(agenda),
      pmu_(pmu),
      instance_(instance),
      seating_(agenda, instance),
      readout_(agenda, seating_),
      settle_soon_(agenda, [this] { settle(); }),
      settle_later_(agenda.clock(), agenda.as_operation([this] { settle(); })),
      poll_(agenda.clock(), agenda.as_operation([this] { poll(); })) {
    if (instance_ != nullptr) instance_->on_overflow = agenda.as_operation([this] { note_overflow(); });
}

Stage::~Stage() {
    if (instance_ != nullptr) instance_->on_overflow = nullptr;
}

void Stage::adopt(Plan plan, std::optional<Cpu> cpu) {
    for (const Placed& placed : plan_) {
        if (!placed.place->running()) placed.place->stage = nullptr;
    }
    plan_ = std::move(plan);
    cpu_ = cpu;
    awaits_plan_ = false;
    for (const Placed& placed : plan_) placed.place->stage = this;
    settle();
    if (deferred_ && pmu_ != nullptr) ++pmu_->stats.deferred;
}

Duration Stage::update(Place& place) {
    const Place::Lineup& lineup = place.lineup();
    if (lineup.empty() || lineup.front()->accounted_in == place.context().agenda().sweep())
        return Duration::zero();
    if (!place.running()) {
        place.account_wait_for_read();
    } else if (!place.stage->read(place)) {
        return place.time() - lineup.front()->accounted_until;
    }
    return Duration::zero();
}

void Stage::withdraw(Place& place) {
    if (place.stage != nullptr) place.stage->forget(place);
    place.account_wait();
}

void Stage::forget(Place& place) {
    if (place.running()) {
        read(place);
        stop(place);
    }
    std::erase_if(plan_, [&](const Placed& placed) { return placed.place == &place; });
    place.stage = nullptr;
    awaits_plan_ = true;
}

void Stage::withdraw_all(const ContextTime& context) {
    std::vector<Place*> places = running_;
    for (const Placed& placed : plan_) places.push_back(placed.place);
    for (Place* place : places) {
        if (&place->context() == &context) forget(*place);
    }
}

void Stage::resume() {
    for (Place* place : std::vector(running_)) {
        if (!place->has_registers()) continue;
        place->add_gap();
        stop(*place);
    }
    seating_.forget_registers();
    overflow_pending_ = false;
    settle_soon_.request();
}

std::optional<CounterIndex> Stage::counter_of(const Slot& slot) const {
    const Seat* seat = seating_.find(slot);
    return seat != nullptr ? std::optional(seat->counter) : std::nullopt;
}

// Moving towards the plan

void Stage::settle() {
    if (awaits_plan_) return;
    owe_old_readings();
    settle_soon_.cancel();
    if (const auto retry_at = advance()) {
        settle_later_.arm(*retry_at);
    } else {
        settle_later_.cancel();
    }
    arm_poll();
}

// Does all that can be paid for now, and returns when more can be.
std::optional<Time> Stage::advance() {
    for (;;) {
        // Once a place has failed, a new plan is coming.
        if (std::ranges::any_of(plan_, [](const Placed& placed) { return placed.place->failing(); }))
            return std::nullopt;
        deferred_ = true;
        if (const auto later = serve_overflow()) return later;
        if (const auto later = start_seated_places()) return later;

        Step step = whole_step();
        deferred_ = !step.empty();
        if (const auto later = serve_owed(deferred_)) return later;
        if (step.empty()) return std::nullopt;

        const bool in_parts = !price_of(step).payable();
        if (in_parts) step = part_of(step);
        if (step.empty()) return std::nullopt;  // it has failed a place
        const Time ready_at =
            std::max(price_of(step).payable_at(), step.displaced.empty() ? Time::min() : paced_until_);
        if (ready_at > agenda_.now()) return ready_at;
        if (in_parts && !step.starts.empty()) ++parts_started_;
        perform(std::move(step));
    }
}

std::optional<Time> Stage::start_seated_places() {
    if (overflow_pending_) return std::nullopt;
    for (const Placed& placed : plan_) {
        Place& place = *placed.place;
        const auto seated = [&](const Seat& seat) { return seating_.has(seat); };
        if (place.running() || place.failing()) continue;
        if (!std::ranges::all_of(seating_.seats_for(placed, cpu_), seated)) continue;

        Price price;
        readout_.add_reading_price(place, price);
        if (!price.payable()) {
            refuse_unpayable(place);
        } else if (const Time ready_at = price.payable_at(); ready_at > agenda_.now()) {
            return ready_at;
        } else if (readout_.begin(place)) {
            start(place);
        }
    }
    return std::nullopt;
}

void Stage::perform(Step step) {
    const Writes before = instance_ != nullptr ? instance_->budget().total() : Writes{};
    for (Place* place : step.displaced) readout_.take(*place);
    for (Place* place : step.displaced) stop(*place);

    std::vector<Place*> starting;
    for (const Placed& placed : plan_) {
        const auto is_its = [&](const Seat& seat) { return placed.place->has(*seat.slot); };
        if (std::ranges::any_of(step.starts, is_its)) starting.push_back(placed.place);
    }
    if (const auto failure = seating_.apply(std::move(step))) {
        for (Place* place : starting) place->fail(*failure);
    }
    served_.clear();
    overflow_served_ = false;
    start_seated_places();
    if (instance_ == nullptr) return;

    // A burst of opens and closes is not paced itself, but holds up the next rotation, by at most one window.
    const WriteBudget& budget = instance_->budget();
    const Time now = agenda_.now();
    const Duration pace = pace_of(budget.limits(), Writes{budget.total().count - before.count});
    paced_until_ = std::min(std::max(paced_until_, now) + pace, now + budget.refill_time());
}

void Stage::refuse_unpayable(Place& place) const {
    place.fail(
        fmt::format("Starting or reading this group takes more writes at once than the write limit of {} "
                    "allows; make the "
                    "group smaller or raise write_limit.",
                    place.home != nullptr ? place.home->name() : "its PMU"));
}

void Stage::start(Place& place) {
    place.serving_since = agenda_.now();
    running_.push_back(&place);
    for (const auto& slot : place.lineup()) {
        if (slot->cue == nullptr) continue;
        const auto on_alarm = [this, &place, &seat = seating_.seat_of(*slot)] {
            seat.alarm_at.reset();
            read(place);
            request_alarm(place);
        };
        slot->event().on_alarm = std::make_shared<std::function<void()>>(agenda_.as_operation(on_alarm));
    }
    request_alarm(place);
}

void Stage::stop(Place& place) {
    if (on_stop) on_stop(place);
    place.account_wait();  // whatever could not be read
    for (const auto& slot : place.lineup()) {
        slot->event().on_alarm = nullptr;
        seating_.seat_of(*slot).alarm_at.reset();
    }
    place.serving_since.reset();
    for (auto* places : {&running_, &owed_, &served_}) std::erase(*places, &place);
    if (std::ranges::find(plan_, &place, &Placed::place) == plan_.end()) place.stage = nullptr;
}

// Readings and alarms. While a plan waits, each running place may spend writes on them once between two
// steps, and that goes first. So neither a storm of reads nor a storm of plans can starve the other.

bool Stage::read(Place& place) {
    Price price;
    readout_.add_reading_price(place, price);
    if (price.free()) return readout_.take(place);
    if (readout_.is_current(place)) return true;

    const auto goes_first = [&](const Place* other) {
        return other != &place && !has_had_its_turn(*other, deferred_);
    };
    if (!price.payable() || price.payable_at() > agenda_.now() || has_had_its_turn(place, deferred_) ||
        std::ranges::any_of(owed_, goes_first)) {
        owe(place);
        return false;
    }
    if (!holds(served_, place)) served_.push_back(&place);
    settle_soon_.request();
    return readout_.take(place);
}

// What has been counted since the last reading is lost if a place must stop with no write left to read it. So
// whenever the budget is being spent, a reading that has grown old goes first.
void Stage::owe_old_readings() {
    constexpr int windows_until_old = 4;
    if (instance_ == nullptr || instance_->read_cost() == Writes{} || instance_->budget().limits().empty())
        return;
    const WriteBudget& budget = instance_->budget();
    const Time old = agenda_.now() - windows_until_old * budget.refill_time();
    for (Place* place : running_) {
        if (seating_.seat_of(*place->lineup().front()).read_at < old) owe(*place);
    }
}

void Stage::request_alarm(Place& place) {
    if (readout_.lacks_alarm(place)) owe(place);
}

void Stage::owe(Place& place) {
    if (holds(owed_, place)) return;
    owed_.push_back(&place);
    settle_soon_.request();
}

bool Stage::has_had_its_turn(const Place& place, bool plan_waits) const {
    return plan_waits && holds(served_, place);
}

std::optional<Time> Stage::serve_owed(bool plan_waits) {
    for (Place* place : std::vector(owed_)) {
        Price price;
        readout_.add_reading_price(*place, price);
        readout_.add_alarm_price(*place, price);
        if (!price.free() && has_had_its_turn(*place, plan_waits)) continue;
        if (!price.payable()) {
            refuse_unpayable(*place);
        } else if (const Time ready_at = price.payable_at(); ready_at > agenda_.now()) {
            return ready_at;
        } else if (readout_.take(*place)) {
            readout_.set_alarms(*place);
        }
        std::erase(owed_, place);
        if (!price.free() && !holds(served_, *place)) served_.push_back(place);
    }
    return std::nullopt;
}

// Counters may be frozen from now on, so nothing is credited with running time until the overflow is cleared.
void Stage::note_overflow() {
    for (Place* place : std::vector(running_)) {
        read(*place);
        stop(*place);
        if (instance_->overflows_leave_gaps()) place->add_gap();
    }
    overflow_pending_ = true;
    settle_soon_.request();
}

std::optional<Time> Stage::serve_overflow() {
    if (!overflow_pending_ || (overflow_served_ && !whole_step().empty())) return std::nullopt;
    Price price;
    price.add(*instance_, instance_->overflow_cost());
    if (const Time ready_at = price.payable_at(); ready_at > agenda_.now()) return ready_at;

    overflow_pending_ = false;
    overflow_served_ = true;
    seating_.forget_readings();
    try {
        instance_->clear_overflow();
    } catch (const Refusal& refusal) {
        for (const Placed& placed : plan_) placed.place->fail(refusal.what());
    }
    return std::nullopt;
}

void Stage::poll() {
    for (Place* place : running_) {
        if (readout_.poll_deadline(*place)) read(*place);
    }
    arm_poll();
}

void Stage::arm_poll() {
    Time earliest = Time::max();
    for (const Place* place : running_) {
        if (place->failing()) continue;
        const Time deadline = readout_.poll_deadline(*place).value_or(Time::max());
        const bool already_owed = deadline <= agenda_.now() && holds(owed_, *place);
        if (!already_owed) earliest = std::min(earliest, deadline);
    }
    if (earliest == Time::max()) {
        poll_.cancel();
    } else {
        poll_.arm(earliest);
    }
}

}  // namespace perfcore
