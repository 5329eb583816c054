#include "core/hardware/reconciler.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace perfcore {
namespace {

bool holds(const std::vector<SchedGroup*>& groups, const SchedGroup& group) {
    return std::ranges::find(groups, &group) != groups.end();
}

}  // namespace

Reconciler::Reconciler(OperationQueue& operations, ManagedPmu* pmu, PmuInstance* instance)
    : operations_(operations),
      pmu_(pmu),
      instance_(instance),
      hw_(operations, instance),
      reader_(operations, hw_),
      settle_soon_(operations, [this] { settle(); }),
      settle_later_(operations.clock(), operations.as_operation([this] { settle(); })),
      poll_(operations.clock(), operations.as_operation([this] { poll(); })) {
    if (instance_ != nullptr) instance_->on_overflow = operations.as_operation([this] { note_overflow(); });
}

Reconciler::~Reconciler() {
    if (instance_ != nullptr) instance_->on_overflow = nullptr;
}

void Reconciler::adopt(Plan plan, std::optional<Cpu> cpu) {
    for (const PlannedGroup& planned : plan_) {
        if (!planned.group->running()) planned.group->reconciler = nullptr;
    }
    plan_ = std::move(plan);
    cpu_ = cpu;
    awaits_plan_ = false;
    for (const PlannedGroup& planned : plan_) planned.group->reconciler = this;
    settle();
    if (deferred_ && pmu_ != nullptr) ++pmu_->stats.deferred;
}

Duration Reconciler::update(SchedGroup& group) {
    const SchedGroup::Members& members = group.members();
    if (members.empty() || members.front()->accounted_in == group.context().operations().current())
        return Duration::zero();
    if (!group.running()) {
        group.account_wait_for_read();
    } else if (!group.reconciler->read(group)) {
        return group.time() - members.front()->accounted_until;
    }
    return Duration::zero();
}

void Reconciler::withdraw(SchedGroup& group) {
    if (group.reconciler != nullptr) group.reconciler->forget(group);
    group.account_wait();
}

void Reconciler::forget(SchedGroup& group) {
    if (group.running()) {
        read(group);
        stop(group);
    }
    std::erase_if(plan_, [&](const PlannedGroup& planned) { return planned.group == &group; });
    group.reconciler = nullptr;
    awaits_plan_ = true;
}

void Reconciler::withdraw_all(const ContextTime& context) {
    std::vector<SchedGroup*> groups = running_;
    for (const PlannedGroup& planned : plan_) groups.push_back(planned.group);
    for (SchedGroup* group : groups) {
        if (&group->context() == &context) forget(*group);
    }
}

void Reconciler::resume() {
    for (SchedGroup* group : std::vector(running_)) {
        if (!group->has_registers()) continue;
        group->add_gap();
        stop(*group);
    }
    hw_.forget_registers();
    overflow_pending_ = false;
    settle_soon_.request();
}

std::optional<CounterIndex> Reconciler::counter_of(const SharedEvent& shared) const {
    const ProgrammedEvent* programmed = hw_.find(shared);
    return programmed != nullptr ? std::optional(programmed->counter) : std::nullopt;
}

// Moving towards the plan

void Reconciler::settle() {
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
std::optional<Time> Reconciler::advance() {
    for (;;) {
        // Once a place has failed, a new plan is coming.
        if (std::ranges::any_of(plan_, [](const PlannedGroup& planned) { return planned.group->failing(); }))
            return std::nullopt;
        deferred_ = true;
        if (const auto later = serve_overflow()) return later;
        if (const auto later = start_programmed_groups()) return later;

        Step step = whole_step();
        deferred_ = !step.empty();
        if (const auto later = serve_owed(deferred_)) return later;
        if (step.empty()) return std::nullopt;

        const bool in_parts = !price_of(step).payable();
        if (in_parts) step = part_of(step);
        if (step.empty()) return std::nullopt;  // it has failed a place
        const Time ready_at =
            std::max(price_of(step).payable_at(), step.displaced.empty() ? Time::min() : paced_until_);
        if (ready_at > operations_.now()) return ready_at;
        if (in_parts && !step.starts.empty()) ++parts_started_;
        perform(std::move(step));
    }
}

std::optional<Time> Reconciler::start_programmed_groups() {
    if (overflow_pending_) return std::nullopt;
    for (const PlannedGroup& planned : plan_) {
        SchedGroup& group = *planned.group;
        const auto is_programmed = [&](const ProgrammedEvent& programmed) { return hw_.has(programmed); };
        if (group.running() || group.failing()) continue;
        if (!std::ranges::all_of(hw_.needed_by(planned, cpu_), is_programmed)) continue;

        Price price;
        reader_.add_reading_price(group, price);
        if (!price.payable()) {
            refuse_unpayable(group);
        } else if (const Time ready_at = price.payable_at(); ready_at > operations_.now()) {
            return ready_at;
        } else if (reader_.begin(group)) {
            start(group);
        }
    }
    return std::nullopt;
}

void Reconciler::perform(Step step) {
    const Writes before = instance_ != nullptr ? instance_->budget().total() : Writes{};
    for (SchedGroup* group : step.displaced) reader_.take(*group);
    for (SchedGroup* group : step.displaced) stop(*group);

    std::vector<SchedGroup*> starting;
    for (const PlannedGroup& planned : plan_) {
        const auto is_its = [&](const ProgrammedEvent& programmed) {
            return planned.group->has(*programmed.shared);
        };
        if (std::ranges::any_of(step.starts, is_its)) starting.push_back(planned.group);
    }
    if (const auto failure = hw_.apply(std::move(step))) {
        for (SchedGroup* group : starting) group->fail(*failure);
    }
    served_.clear();
    overflow_served_ = false;
    start_programmed_groups();
    if (instance_ == nullptr) return;

    // A burst of opens and closes is not paced itself, but holds up the next rotation, by at most one window.
    const WriteBudget& budget = instance_->budget();
    const Time now = operations_.now();
    const Duration pace = pace_of(budget.limits(), Writes{budget.total().count - before.count});
    paced_until_ = std::min(std::max(paced_until_, now) + pace, now + budget.refill_time());
}

void Reconciler::refuse_unpayable(SchedGroup& group) const {
    group.fail(
        fmt::format("Starting or reading this group takes more writes at once than the write limit of {} "
                    "allows; make the "
                    "group smaller or raise write_limit.",
                    group.limited_pmu != nullptr ? group.limited_pmu->name() : "its PMU"));
}

void Reconciler::start(SchedGroup& group) {
    group.serving_since = operations_.now();
    running_.push_back(&group);
    for (const auto& shared : group.members()) {
        if (shared->trigger == nullptr) continue;
        const auto on_alarm = [this, &group, &programmed = hw_.at(*shared)] {
            programmed.alarm_at.reset();
            read(group);
            request_alarm(group);
        };
        shared->event().on_alarm =
            std::make_shared<std::function<void()>>(operations_.as_operation(on_alarm));
    }
    request_alarm(group);
}

void Reconciler::stop(SchedGroup& group) {
    if (on_stop) on_stop(group);
    group.account_wait();  // whatever could not be read
    for (const auto& shared : group.members()) {
        shared->event().on_alarm = nullptr;
        hw_.at(*shared).alarm_at.reset();
    }
    group.serving_since.reset();
    for (auto* groups : {&running_, &owed_, &served_}) std::erase(*groups, &group);
    if (std::ranges::find(plan_, &group, &PlannedGroup::group) == plan_.end()) group.reconciler = nullptr;
}

// Readings and alarms. While a plan waits, each running place may spend writes on them once between two
// steps, and that goes first. So neither a storm of reads nor a storm of plans can starve the other.

bool Reconciler::read(SchedGroup& group) {
    Price price;
    reader_.add_reading_price(group, price);
    if (price.free()) return reader_.take(group);
    if (reader_.is_current(group)) return true;

    const auto goes_first = [&](const SchedGroup* other) {
        return other != &group && !has_had_its_turn(*other, deferred_);
    };
    if (!price.payable() || price.payable_at() > operations_.now() || has_had_its_turn(group, deferred_) ||
        std::ranges::any_of(owed_, goes_first)) {
        owe(group);
        return false;
    }
    if (!holds(served_, group)) served_.push_back(&group);
    settle_soon_.request();
    return reader_.take(group);
}

// What has been counted since the last reading is lost if a place must stop with no write left to read it. So
// whenever the budget is being spent, a reading that has grown old goes first.
void Reconciler::owe_old_readings() {
    constexpr int windows_until_old = 4;
    if (instance_ == nullptr || instance_->read_cost() == Writes{} || instance_->budget().limits().empty())
        return;
    const WriteBudget& budget = instance_->budget();
    const Time old = operations_.now() - windows_until_old * budget.refill_time();
    for (SchedGroup* group : running_) {
        if (hw_.at(*group->members().front()).read_at < old) owe(*group);
    }
}

void Reconciler::request_alarm(SchedGroup& group) {
    if (reader_.lacks_alarm(group)) owe(group);
}

void Reconciler::owe(SchedGroup& group) {
    if (holds(owed_, group)) return;
    owed_.push_back(&group);
    settle_soon_.request();
}

bool Reconciler::has_had_its_turn(const SchedGroup& group, bool plan_waits) const {
    return plan_waits && holds(served_, group);
}

std::optional<Time> Reconciler::serve_owed(bool plan_waits) {
    for (SchedGroup* group : std::vector(owed_)) {
        Price price;
        reader_.add_reading_price(*group, price);
        reader_.add_alarm_price(*group, price);
        if (!price.free() && has_had_its_turn(*group, plan_waits)) continue;
        if (!price.payable()) {
            refuse_unpayable(*group);
        } else if (const Time ready_at = price.payable_at(); ready_at > operations_.now()) {
            return ready_at;
        } else if (reader_.take(*group)) {
            reader_.set_alarms(*group);
        }
        std::erase(owed_, group);
        if (!price.free() && !holds(served_, *group)) served_.push_back(group);
    }
    return std::nullopt;
}

// Counters may be frozen from now on, so nothing is credited with running time until the overflow is cleared.
void Reconciler::note_overflow() {
    for (SchedGroup* group : std::vector(running_)) {
        read(*group);
        stop(*group);
        if (instance_->overflows_leave_gaps()) group->add_gap();
    }
    overflow_pending_ = true;
    settle_soon_.request();
}

std::optional<Time> Reconciler::serve_overflow() {
    if (!overflow_pending_ || (overflow_served_ && !whole_step().empty())) return std::nullopt;
    Price price;
    price.add(*instance_, instance_->overflow_cost());
    if (const Time ready_at = price.payable_at(); ready_at > operations_.now()) return ready_at;

    overflow_pending_ = false;
    overflow_served_ = true;
    hw_.forget_readings();
    try {
        instance_->clear_overflow();
    } catch (const Refusal& refusal) {
        for (const PlannedGroup& planned : plan_) planned.group->fail(refusal.what());
    }
    return std::nullopt;
}

void Reconciler::poll() {
    for (SchedGroup* group : running_) {
        if (reader_.poll_deadline(*group)) read(*group);
    }
    arm_poll();
}

void Reconciler::arm_poll() {
    Time earliest = Time::max();
    for (const SchedGroup* group : running_) {
        if (group->failing()) continue;
        const Time deadline = reader_.poll_deadline(*group).value_or(Time::max());
        const bool already_owed = deadline <= operations_.now() && holds(owed_, *group);
        if (!already_owed) earliest = std::min(earliest, deadline);
    }
    if (earliest == Time::max()) {
        poll_.cancel();
    } else {
        poll_.arm(earliest);
    }
}

}  // namespace perfcore
