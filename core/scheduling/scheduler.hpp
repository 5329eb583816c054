#pragma once

// A Scheduler multiplexes one instance of a limited PMU. It plans after every change, rotates the flexible
// queues at each tick, and hands each plan to its Reconciler. It ticks only while some group waits.
//
// While a write limit decides when plans take effect, the queues are ordered by the time that each group
// has really run, so that no client can skew the shares by opening and closing in step with the limit.
//
// Under `spread` the order is also random, so that no workload can keep step with it: by LapShifts, or while
// a limit binds by a handicap of about one slice. The seed is fixed, so a run on the manual clock repeats.

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "core/common/operations.hpp"
#include "core/hardware/reconciler.hpp"
#include "core/scheduling/planner.hpp"

namespace perfcore {

class Scheduler {
public:
    /// `context` is a CPU's, or that of a task or a cgroup which is scheduled on its own.
    Scheduler(ManagedPmu& pmu, const ContextTime& context, std::function<RankedQueues()> queues);

    /// Plans again at the end of this operation.
    void replan() { replan_.request(); }
    /// Takes a group off the plan because it is about to change or go.
    void note_change(SchedGroup& group, bool stays_enabled);
    void switch_out(const ContextTime& task);
    void policy_changed();
    void forget_registers(const PmuInstance* only) { reconciler_.forget_registers(only); }

    const Reconciler& reconciler() const { return reconciler_; }
    Reconciler& reconciler() { return reconciler_; }
    RankedQueues queues() const { return queues_(); }
    /// Why an enabled group that could run here does not.
    std::string why_waiting(const SchedGroup& group) const;

private:
    void plan();
    std::vector<SchedGroup*> incumbents() const;
    void tick();
    void arm_tick(Time after);
    void rotate(Queue& queue);
    void account_service(SchedGroup& group, Time now);
    Duration task_time() const;
    bool is_kept_out_by_pinned(const SchedGroup& group) const;
    bool limit_binds() const {
        return limit_binds_until_ != Time::min() && operations_.now() < limit_binds_until_;
    }
    void note_that_limit_binds();
    Duration random_part_of(Duration whole);

    OperationQueue& operations_;
    ManagedPmu& pmu_;
    const ContextTime& context_;
    std::function<RankedQueues()> queues_;
    Reconciler reconciler_;

    // These are from the last plan. Any that have changed since come last.
    std::vector<SchedGroup*> planned_flexible_;
    std::vector<Queue*> overflowed_;
    bool claimed_ = false;
    std::optional<unsigned> counters_ = pmu_.counters();  // as of the last change of policy
    std::string usual_reason_;  // It is worded once, since one read can ask for it thousands of times.

    bool in_tick_ = false;
    Time tick_due_{};
    Time limit_binds_until_ = Time::min();
    Duration task_time_at_tick_{};
    std::minstd_rand random_;  // NOLINT(bugprone-random-generator-seed): see above

    DeferredWork replan_;
    Timer tick_;
};

}  // namespace perfcore
