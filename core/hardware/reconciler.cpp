#include "core/hardware/reconciler.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace perfcore {
Reconciler::Reconciler(OperationQueue& operations, ManagedPmu* pmu, PmuInstance* instance)
    : operations_(operations),
      pmu_(pmu),
      instance_(instance),
      hw_(operations, instance),
      reader_(operations, hw_),
      budget_(operations.clock(), instance, operations.as_operation([this] { settle(); })),
      settle_soon_(operations, [this] { settle(); }),
      poll_(operations.clock(), operations.as_operation([this] { poll(); })) {
    if (instance_ != nullptr) instance_->on_overflow = operations.as_operation([this] { note_overflow(); });
}

Reconciler::~Reconciler() {
    if (instance_ != nullptr) instance_->on_overflow = nullptr;
}

void Reconciler::adopt(Plan plan, std::optional<Cpu> cpu) {
    for (const PlannedGroup& planned : plan_) {
        if (!planned.group->running()) planned.group->reconciler_ = nullptr;
    }
    plan_ = std::move(plan);
    cpu_ = cpu;
    awaits_plan_ = false;
    for (const PlannedGroup& planned : plan_) planned.group->reconciler_ = this;
    gather_starts();
    settle();
    if (deferred_ && pmu_ != nullptr) ++pmu_->stats.deferred;
}

// A client enables its events one after another. Where each start restarts all, four in a row would cost over
// three times as much as four at once, so a start waits a moment for others to join it.
void Reconciler::gather_starts() {
    using namespace std::chrono_literals;
    if (pmu_ == nullptr || !pmu_->info().restarts_all() || pmu_->policy.write_limits.empty()) return;
    if (!deferred_) deferred_since_ = operations_.now();
    gather_until_ = std::min(operations_.now() + 2ms, deferred_since_ + 20ms);
}

void Reconciler::policy_changed() {
    budget_.forget_pace();
    if (!overflow_pending_) budget_.expect_overflow(hw_.has_alarm());  // The budget may be another one now.
}

void Reconciler::restart_all() {
    for (SchedGroup* group : std::vector(running_)) {
        read(*group);
        stop(*group);
    }
    hw_.distrust_all();
}

void Reconciler::restore(ProgrammedEvent programmed) {
    hw_.add(std::move(programmed));
    awaits_plan_ = true;
}

void Reconciler::resume(SchedGroup& group) {
    if (!std::ranges::all_of(group.members(), [&](const auto& shared) { return hw_.find(*shared); })) return;
    group.reconciler_ = this;
    start(group);
}

Duration Reconciler::update_totals(SchedGroup& group) {
    const SchedGroup::Members& members = group.members();
    if (members.empty() || members.front()->accounted_in == group.context().operations().current())
        return Duration::zero();
    if (!group.running()) {
        group.account_wait_for_read();
    } else if (!group.reconciler_->read(group)) {
        return group.time() - members.front()->accounted_until;
    }
    return Duration::zero();
}

void Reconciler::withdraw(SchedGroup& group) {
    if (group.reconciler_ != nullptr) group.reconciler_->forget(group);
    group.account_wait();
}

void Reconciler::forget(SchedGroup& group) {
    if (group.running()) {
        read(group);
        stop(group);
    }
    std::erase_if(plan_, [&](const PlannedGroup& planned) { return planned.group == &group; });
    group.reconciler_ = nullptr;
    awaits_plan_ = true;
}

void Reconciler::withdraw_all(const ContextTime& context) {
    std::vector<SchedGroup*> groups = running_;
    for (const PlannedGroup& planned : plan_) groups.push_back(planned.group);
    for (SchedGroup* group : groups) {
        if (&group->context() == &context) forget(*group);
    }
}

void Reconciler::forget_registers(const PmuInstance* only) {
    const auto is_lost = [&](const auto& shared) { return hw_.at(*shared).is_in(only); };
    for (SchedGroup* group : std::vector(running_)) {
        if (std::ranges::none_of(group->members(), is_lost)) continue;
        group->add_gap();
        stop(*group);
    }
    hw_.forget_registers(only);
    if (only == nullptr || only == instance_) {
        overflow_pending_ = false;
        budget_.expect_overflow(false);
    }
    settle_soon_.request();
}

std::optional<CounterIndex> Reconciler::counter_of(const SharedEvent& shared) const {
    const ProgrammedEvent* programmed = hw_.find(shared);
    return programmed != nullptr ? std::optional(programmed->counter) : std::nullopt;
}

// Moving towards the plan

// Asks the budget for all that is needed, and does what it grants. Only the budget decides what goes first.
void Reconciler::settle() {
    if (awaits_plan_) return;
    settle_soon_.cancel();
    const auto fails = [](const PlannedGroup& planned) { return planned.group->failing(); };
    while (std::ranges::none_of(plan_, fails)) {  // After a failure a new plan is coming.
        clear_overflow();
        serve_readers();
        if (!take_next_step()) break;
    }
    arm_poll();
}

// True if it has done something, after which there may be more to do.
bool Reconciler::take_next_step() {
    // A step could take off a group that has yet to run at all, so first readings come before it.
    deferred_ = !start_programmed_groups(false);
    if (deferred_) return false;

    const StepChooser chooser{plan_, cpu_, running_, hw_, reader_, pmu_, instance_};
    Step step = chooser.whole_step();
    deferred_ = !step.empty() || overflow_pending_;
    const Price whole_price = step.empty() ? Price{} : chooser.price_of(step);
    const bool in_parts = !whole_price.payable();
    if (in_parts) step = chooser.part_of(step, parts_started_);
    if (step.empty()) {
        budget_.needs_no_step();
        return false;
    }
    const Time not_before = std::max(step.displaced.empty() ? Time::min() : budget_.paced_until(),
                                     step.starts.empty() ? Time::min() : gather_until_);
    if (!budget_.may_step(in_parts ? chooser.price_of(step) : whole_price, not_before)) return false;
    if (in_parts && !step.starts.empty()) ++parts_started_;
    return perform(std::move(step));
}

// False if a first reading has to wait. A step's price includes those of its groups, if there is room for
// them.
bool Reconciler::start_programmed_groups(bool just_paid) {
    if (overflow_pending_) return true;
    for (const PlannedGroup& planned : plan_) {
        SchedGroup& group = *planned.group;
        if (group.running() || group.failing() || !hw_.has(planned, cpu_)) continue;

        Price price;
        reader_.add_reading_price(group, price);
        if (!price.payable()) {
            refuse_unpayable(group);
        } else if (!price.free() && !(just_paid ? price.has_room() : budget_.may_step(price))) {
            return false;
        } else if (reader_.begin(group)) {
            start(group);
        }
    }
    return true;
}

// False if the device can no longer be trusted.
bool Reconciler::perform(Step step) {
    if (const auto failure = reader_.before_change(running_)) {
        fail_plan(*failure);
        return false;
    }
    const Writes before = instance_ != nullptr ? instance_->meter().total() : Writes{};
    for (SchedGroup* group : step.displaced) reader_.take(*group);
    for (SchedGroup* group : step.displaced) stop(*group);

    boost::container::small_vector<SchedGroup*, 8> starting;
    for (const PlannedGroup& planned : plan_) {
        const auto is_its = [&](const ProgrammedEvent& start) { return planned.group->has(*start.shared); };
        if (std::ranges::any_of(step.starts, is_its)) starting.push_back(planned.group);
    }
    if (const auto failure = hw_.apply(std::move(step))) {
        for (SchedGroup* group : starting) group->fail(*failure);
    }
    const auto failure = reader_.after_change();
    if (failure) fail_plan(*failure);
    start_programmed_groups(true);
    if (instance_ != nullptr) budget_.note_step(Writes{instance_->meter().total().count - before.count});
    return !failure;
}

void Reconciler::fail_plan(const std::string& reason) {
    for (const PlannedGroup& planned : plan_) planned.group->fail(reason);
}

void Reconciler::start(SchedGroup& group) {
    group.running_since_ = operations_.now();
    running_.push_back(&group);
    if (instance_ != nullptr && instance_->read_cost() > Writes{}) budget_.add_reader(group);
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
    group.account_wait();  // for whatever could not be read
    for (const auto& shared : group.members()) {
        shared->event().on_alarm = nullptr;
        hw_.at(*shared).alarm_at.reset();
    }
    group.running_since_ = SchedGroup::not_running;
    std::erase(running_, &group);
    std::erase(to_read_, &group);
    budget_.remove_reader(group);
    if (std::ranges::find(plan_, &group, &PlannedGroup::group) == plan_.end()) group.reconciler_ = nullptr;
    if (!overflow_pending_ && !hw_.has_alarm()) budget_.expect_overflow(false);
}

// Readings, alarms and overflows

// False if the reading costs writes that cannot be had now. It is then taken when its turn comes.
bool Reconciler::read(SchedGroup& group) {
    Price price;
    reader_.add_reading_price(group, price);
    if (price.free()) return reader_.take(group);
    if (reader_.is_current(group)) return true;
    if (!price.payable() || !budget_.may_read(group, price)) {
        read_later(group);
        return false;
    }
    settle_soon_.request();
    return reader_.take(group);
}

void Reconciler::request_alarm(SchedGroup& group) {
    if (group.running() && group.reconciler_->reader_.lacks_alarm(group))
        group.reconciler_->read_later(group);
}

void Reconciler::read_later(SchedGroup& group) {
    if (std::ranges::count(to_read_, &group) > 0) return;
    to_read_.push_back(&group);
    settle_soon_.request();
}

void Reconciler::serve_readers() {
    for (SchedGroup* group : running_) {
        if (reader_.has_old_reading(*group)) read_later(*group);
    }
    for (SchedGroup* group : std::vector(to_read_)) {
        Price price;
        reader_.add_reading_price(*group, price);
        reader_.add_alarm_price(*group, price);
        if (!price.payable()) {
            refuse_unpayable(*group);
        } else if (!budget_.may_read(*group, price)) {
            continue;
        } else if (reader_.take(*group) && reader_.set_alarms(*group)) {
            budget_.expect_overflow(true);
        }
        std::erase(to_read_, group);
    }
}

// Counters may be frozen from now on, so nothing is credited with running time until the overflow is cleared.
void Reconciler::note_overflow() {
    overflow_pending_ = true;
    for (SchedGroup* group : std::vector(running_)) {
        read(*group);
        stop(*group);
    }
    settle_soon_.request();
}

void Reconciler::clear_overflow() {
    if (!overflow_pending_ || !budget_.may_clear_overflow()) return;
    overflow_pending_ = false;
    hw_.forget_readings();
    try {
        instance_->clear_overflow();
        start_programmed_groups(true);
    } catch (const Refusal& refusal) {
        fail_plan(refusal.what());
    }
}

// When one group is due, all are read, so that their later polls fall together.
void Reconciler::poll() {
    const Time now = operations_.now();
    const bool due = std::ranges::any_of(running_, [&](const SchedGroup* group) {
        return reader_.poll_deadline(*group).value_or(Time::max()) <= now;
    });
    for (SchedGroup* group : running_) {
        if (due && reader_.poll_deadline(*group)) read(*group);
        if (!group->failing() && reader_.look_deadline(*group) <= now) reader_.look(*group);
    }
    arm_poll();
}

void Reconciler::arm_poll() {
    Time earliest = Time::max();
    for (const SchedGroup* group : running_) {
        if (group->failing()) continue;
        const Time deadline = reader_.poll_deadline(*group).value_or(Time::max());
        const bool already_waits = std::ranges::count(to_read_, group) > 0 && deadline <= operations_.now();
        earliest =
            std::min({earliest, already_waits ? Time::max() : deadline, reader_.look_deadline(*group)});
    }
    if (earliest == Time::max()) return poll_.cancel();
    poll_.arm(earliest);
}

}  // namespace perfcore
