#pragma once

// A context is a CPU or a task, as in Linux. It owns the clients' groups that count there, and a pair of
// queues for each limited PMU.
//
// A CPU has a Scheduler for each limited PMU, which also schedules the groups of the task that is running
// there. The host does not tell us where its tasks run, so each of those has Schedulers of its own. A group
// of unlimited PMUs needs no Scheduler.
//
// As in Linux, a cgroup's groups queue among those of their CPU, and are passed over while the cgroup is
// away. The host does not tell us that either, so there each cgroup has a context on each CPU.

#include <list>
#include <map>
#include <optional>
#include <string>

#include "core/accounting/cgroup_time.hpp"
#include "core/common/operations.hpp"
#include "core/scheduling/group.hpp"
#include "core/scheduling/queue.hpp"
#include "core/scheduling/scheduler.hpp"

namespace perfcore {

class Context : public ContextTime {
public:
    Context(OperationQueue& operations, Cpu cpu, Ref<const Cgroup> cgroup = nullptr)
        : ContextTime(operations, cpu, std::move(cgroup)) {}
    Context(OperationQueue& operations, TaskId task, bool observed)
        : ContextTime(operations, task, observed) {}
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;

    /// Of a CPU: `next` is about to run on it, with this context if it has one.
    void switch_to(std::optional<TaskId> next, Context* context);
    /// Of a CPU: the task that it runs from now on is in this cgroup.
    void switch_cgroup(CgroupPath path);
    /// Null in the cgroup's own context, where the driver has its time.
    std::shared_ptr<TaskTimeline> time_of(const Ref<const Cgroup>& cgroup);
    const std::optional<TaskId>& current_task() const { return current_task_; }

    /// Queues or runs a group whose members or limited PMU are new. One that changes its PMU goes to the
    /// tail.
    void dispatch(SchedGroup& group, ManagedPmu* limited_pmu);
    /// The first part of `dispatch`, which gives a group its rank and starts nothing.
    void admit(SchedGroup& group, ManagedPmu* limited_pmu);
    /// The one that will run an enabled group that has been admitted. Not for an observed task.
    Reconciler& reconciler_for(SchedGroup& group);
    /// Null for an observed task that is not running.
    Scheduler* scheduler_for(ManagedPmu& pmu);
    bool on_hardware() const { return !observed_ || current_cpu_ != nullptr; }
    /// Forgets a group that has been withdrawn.
    void retire(SchedGroup& group);

    const std::map<const ManagedPmu*, Scheduler>& schedulers() const { return schedulers_; }
    void policy_changed(const ManagedPmu& pmu);
    /// Of one instance, or after a suspend of all.
    void forget_registers(const PmuInstance* only);
    /// Whether nothing is left on the hardware.
    bool idle() const;
    std::string why_waiting(const SchedGroup& group);

    std::list<Group> groups;

private:
    struct PmuQueues {
        ManagedPmu* pmu = nullptr;
        Queues queues;
    };
    /// A group of unlimited PMUs, which needs no plan.
    struct UnlimitedGroup {
        UnlimitedGroup(OperationQueue& operations, SchedGroup& unlimited)
            : group(unlimited), reconciler(operations, nullptr, nullptr) {}
        SchedGroup& group;
        Reconciler reconciler;
    };

    UnlimitedGroup& unlimited_of(SchedGroup& group) {
        return unlimited_.try_emplace(group.rank_.turn, operations_, group).first->second;
    }
    Queues* queues_for(const ManagedPmu& pmu);
    Queue& queue_of(SchedGroup& group);
    void run(UnlimitedGroup& unlimited) const;
    void enter(Context& cpu);
    void leave();

    Context* running_task_ = nullptr;
    Context* current_cpu_ = nullptr;
    CgroupPath current_cgroup_;
    std::map<Ref<const Cgroup>, std::weak_ptr<CgroupTime>> cgroup_times_;

    std::map<std::string, PmuQueues> queues_;  // by name, so that a task switch plans in a repeatable order
    std::map<const ManagedPmu*, Scheduler> schedulers_;
    std::map<std::uint64_t, UnlimitedGroup> unlimited_;  // by Rank::turn
};

}  // namespace perfcore
