#include "core/scheduling/scheduler.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace perfcore {
namespace {

// For how many windows after a write limit last held something up the queues stay ordered by time really
// run. That is long enough to repay what one exhausted window can have cost an event.
constexpr int windows_to_repay = 8;

void add_candidates(const ManagedPmu& pmu, const SchedGroup& group, std::vector<Candidate>& candidates) {
    for (const auto& shared : group.members()) {
        if (&shared->pmu() == &pmu) candidates.push_back({.event = &shared->event()});
    }
}

std::optional<std::string> why_it_cannot_fit(const ManagedPmu& pmu, const SchedGroup& group) {
    std::vector<Candidate> members;
    add_candidates(pmu, group, members);
    if (const auto counters = pmu.counters(); counters && members.size() > *counters) {
        return fmt::format(
            "Its group has {} events, too many for {}; split it, or raise counters in a [[policy]].",
            members.size(), pmu.describe_counters());
    }
    if (can_ever_fit(pmu, members)) return std::nullopt;
    return fmt::format("Its group can no longer fit on {}; {}.", pmu.describe_counters(),
                       pmu.driver.remedy_for_misfit());
}

std::string usual_reason_to_wait(const ManagedPmu& pmu) {
    if (pmu.policy.mux != Mux::off)
        return fmt::format("It is waiting for its turn on {}.", pmu.describe_counters());
    return fmt::format(
        "There is no room for it on {}, and multiplexing is off; it starts when counters come free. "
        "Count fewer events, or set mux in a [[policy]].",
        pmu.describe_counters());
}

}  // namespace

Scheduler::Scheduler(ManagedPmu& pmu, const ContextTime& context, std::function<RankedQueues()> queues)
    : operations_(context.operations()),
      pmu_(pmu),
      context_(context),
      queues_(std::move(queues)),
      reconciler_(operations_, &pmu, &pmu.driver.instance(context.cpu())),
      usual_reason_(usual_reason_to_wait(pmu)),
      replan_(operations_, [this] { plan(); }),
      tick_(operations_.clock(), operations_.as_operation([this] { tick(); }), Timer::Kind::tick) {
    reconciler_.on_stop = [this](SchedGroup& group) { account_service(group, operations_.now()); };
}

void Scheduler::note_change(SchedGroup& group, bool stays_enabled) {
    if (std::erase(planned_flexible_, &group) > 0 && stays_enabled) planned_flexible_.push_back(&group);
    replan();
}

void Scheduler::switch_out(const ContextTime& task) {
    reconciler_.withdraw_all(task);
    std::erase_if(planned_flexible_, [&](const SchedGroup* group) { return &group->context() == &task; });
    replan();
}

void Scheduler::policy_changed() {
    usual_reason_ = usual_reason_to_wait(pmu_);
    // What the old limit could restart at once is too much for the new one, so it must first be stopped by
    // itself.
    if (std::exchange(counters_, pmu_.counters()) > pmu_.counters() && pmu_.info().restarts_all())
        reconciler_.restart_all();
    tick_.cancel();
    reconciler_.policy_changed();
    limit_binds_until_ = Time::min();
    replan();
}

void Scheduler::plan() {
    Decision decision = decide(pmu_, context_.cpu(), queues(), reconciler_, incumbents());
    for (SchedGroup* group : decision.refused) {
        group->fail(
            fmt::format("A pinned group must always run, and other pinned or exclusive groups left it no "
                        "room on {}; enable it again once they have gone, or do not pin it.",
                        pmu_.describe_counters()));
    }
    planned_flexible_.clear();
    for (const PlannedGroup& planned : decision.plan) {
        if (!planned.group->pinned()) planned_flexible_.push_back(planned.group);
    }
    overflowed_ = std::move(decision.overflowed);
    claimed_ = decision.claimed;
    reconciler_.adopt(std::move(decision.plan), context_.cpu());

    // As in Linux, only a tick with nothing to do stops the ticks. Otherwise quick task switches could put
    // off every rotation for ever.
    const bool was_ticking = in_tick_ || tick_.armed();
    if (!overflowed_.empty() && !was_ticking) {
        limit_binds_until_ = Time::min();
        const Time now = operations_.now();
        for (SchedGroup* group : reconciler_.running()) account_service(*group, now);
        arm_tick(now);
    }
    if (reconciler_.deferred() && (was_ticking || tick_.armed())) note_that_limit_binds();
}

// What is really running has the first claim to go on, also when multiplexing has only just been turned off.
std::vector<SchedGroup*> Scheduler::incumbents() const {
    if (pmu_.policy.mux != Mux::off) return {};
    std::vector<SchedGroup*> groups;
    std::ranges::copy_if(reconciler_.running(), std::back_inserter(groups),
                         [](const SchedGroup* group) { return !group->pinned(); });
    std::ranges::copy_if(planned_flexible_, std::back_inserter(groups),
                         [](const SchedGroup* group) { return !group->running(); });
    return groups;
}

void Scheduler::tick() {
    if (overflowed_.empty()) {
        limit_binds_until_ = Time::min();
        return;
    }
    const Time now = operations_.now();
    pmu_.tick_lag.note(now, pmu_.policy.mux_interval, now - tick_due_);
    if (!context_.is_timed_by_driver() || task_time() != task_time_at_tick_) {
        for (SchedGroup* group : reconciler_.running()) account_service(*group, now);
        for (Queue* queue : overflowed_) rotate(*queue);
        ++pmu_.stats.rotations;
        in_tick_ = true;
        plan();
        in_tick_ = false;
        task_time_at_tick_ = task_time();
    }
    if (reconciler_.budget().paced_until() > tick_due_ + pmu_.policy.mux_interval) note_that_limit_binds();
    arm_tick(tick_due_);
}

void Scheduler::arm_tick(Time after) {
    const Policy& policy = pmu_.policy;
    if (pace_of(policy.write_limits, Writes{1}) > policy.mux_interval) note_that_limit_binds();
    const Time now = operations_.now();
    const Time on_the_beat = after + policy.mux_interval;
    tick_due_ = std::max(on_the_beat > now ? on_the_beat : now + policy.mux_interval,
                         reconciler_.budget().paced_until());
    tick_.arm(tick_due_);
}

void Scheduler::rotate(Queue& queue) {
    boost::container::small_vector<SchedGroup*, 16> planned;
    std::ranges::copy_if(planned_flexible_, std::back_inserter(planned),
                         [&](const SchedGroup* group) { return group->queue() == &queue; });

    const Duration interval = pmu_.policy.mux_interval;
    if (planned.empty()) {  // the group at the head does not fit, and must not block the rest for good
        const auto head = std::ranges::find_if(
            queue.groups(), [&](const SchedGroup& group) { return group.may_run_on(context_.cpu()); });
        queue.send_to_tail(*head);
    } else if (pmu_.policy.mux != Mux::spread) {
        // While a limit binds, crediting the time really run has already ordered the queue.
        if (!limit_binds()) queue.send_to_tail(*planned.front());
    } else if (limit_binds()) {
        const Duration slice = std::max(interval, reconciler_.budget().pace());
        for (SchedGroup* group : planned) queue.handicap(*group, random_part_of(slice * 5 / 4));
    } else if (queue.send_to_next_lap({planned.data(), planned.size()}, random_)) {
        // A burst that falls across a tick is divided between two groups, which lowers the error. So the
        // ticks drift, and never stay in step with the bursts.
        tick_due_ += random_part_of(interval * 2 / 3) - (interval / 3);
    }
}

Duration Scheduler::random_part_of(Duration whole) {
    const double share = static_cast<double>(random_()) / std::minstd_rand::modulus;
    return std::chrono::duration_cast<Duration>(whole * share);
}

// While a write limit decides when plans are applied, taking turns would let a client that opens and closes
// in step with it skew the shares. So the queue is ordered by the time that each group has really run.
void Scheduler::account_service(SchedGroup& group, Time now) {
    const Duration ran = group.take_time_served(now);
    if (limit_binds() && !group.pinned() && group.queue() != nullptr) group.queue()->credit(group, ran);
}

void Scheduler::note_that_limit_binds() {
    limit_binds_until_ = operations_.now() + windows_to_repay * longest_window(pmu_.policy.write_limits);
}

// The host does not say when a task or a cgroup sleeps or is stopped, and to rotate its groups then would
// only waste writes. Groups can have inherited different children, so both the planned ones and the next in
// turn are asked.
Duration Scheduler::task_time() const {
    Duration sum{};
    if (!context_.is_timed_by_driver()) return sum;
    for (const SchedGroup* group : planned_flexible_) sum += group->time();
    for (Queue* queue : overflowed_) {
        const auto next = std::ranges::find(queue->groups(), nullptr, &SchedGroup::reconciler);
        if (next != queue->groups().end()) sum += next->time();
    }
    return sum;
}

// If the pinned groups alone leave it no room, no turn will ever come.
bool Scheduler::is_kept_out_by_pinned(const SchedGroup& group) const {
    std::vector<Candidate> together;
    for (const PlannedGroup& planned : reconciler_.plan()) {
        if (planned.group->pinned()) add_candidates(pmu_, *planned.group, together);
    }
    if (together.empty()) return false;
    add_candidates(pmu_, group, together);
    return !can_ever_fit(pmu_, together);
}

std::string Scheduler::why_waiting(const SchedGroup& group) const {
    if (group.reconciler() == &reconciler_) {
        const auto& log = pmu_.driver.instance(context_.cpu()).meter().shared_log;
        if (const auto rival = log ? log->rival() : std::nullopt) {
            return fmt::format(
                "Another perfcored (process {}) is using {}, and it starts when that one has finished. Count "
                "through one daemon to share the counters.",
                *rival, pmu_.name());
        }
        return fmt::format("It has a counter of {}, and starts when the write limit allows.", pmu_.name());
    }
    if (!group.known_to_fit) {
        if (auto misfit = why_it_cannot_fit(pmu_, group)) return std::move(*misfit);
        group.known_to_fit = true;
    }
    if (claimed_) return fmt::format("An exclusive group holds {}.", pmu_.name());
    if (is_kept_out_by_pinned(group)) {
        return fmt::format(
            "Pinned groups leave it no room on {}, and they never yield; it starts when one of them goes.",
            pmu_.describe_counters());
    }
    return usual_reason_;
}

}  // namespace perfcore
