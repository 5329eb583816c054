#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/common/agenda.hpp"
#include "core/scheduling/group.hpp"
#include "core/scheduling/queue.hpp"
#include "core/scheduling/scheduler.hpp"

namespace perfcore {

/// A CPU or a task: its groups, its queues and its time.
///
/// A CPU has a scheduler for each limited PMU, which also places the groups of the task that runs there, its
/// guest. A task that the machine cannot observe is never a guest, and has schedulers of its own.
class Context : public ContextTime {
public:
    Context(Agenda& agenda, Cpu cpu) : ContextTime(agenda, cpu) {}
    Context(Agenda& agenda, TaskId task, bool observed) : ContextTime(agenda, task, observed) {}
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;

    /// Of a CPU: `next` is about to run on it, with this context if it has one.
    void switch_to(std::optional<TaskId> next, Context* context);
    const std::optional<TaskId>& current_task() const { return current_task_; }

    /// Queues or runs a place whose lineup or home is new. A place that changes its home goes to the tail.
    void dispatch(Place& place, ManagedPmu* home);
    /// Forgets a place that has been withdrawn.
    void retire(Place& place);

    const std::map<const ManagedPmu*, Scheduler>& schedulers() const { return schedulers_; }
    void policy_changed(const ManagedPmu& pmu);
    /// After a suspend.
    void resume();
    /// Whether nothing is left on the hardware.
    bool idle() const;
    std::string why_waiting(const Place& place);

    std::list<Group> groups;

private:
    struct PmuQueues {
        ManagedPmu* pmu = nullptr;
        Queues queues;
    };
    /// A place of unlimited PMUs, which needs no plan.
    struct FreeRunner {
        FreeRunner(Agenda& agenda, Place& runner) : place(runner), stage(agenda, nullptr, nullptr) {}
        Place& place;
        Stage stage;
    };

    bool on_hardware() const { return !observed_ || host_ != nullptr; }
    Scheduler* scheduler_for(ManagedPmu& pmu);
    Queues* queues_for(const ManagedPmu& pmu);
    Queue& queue_of(Place& place);
    void run(FreeRunner& runner) const;
    void enter(Context& cpu);
    void leave();

    Context* guest_ = nullptr;
    Context* host_ = nullptr;

    std::map<std::string, PmuQueues> queues_;  // by name, so that a task switch plans in a repeatable order
    std::map<const ManagedPmu*, Scheduler> schedulers_;
    std::map<std::uint64_t, FreeRunner> free_runners_;  // by Rank::turn
};

}  // namespace perfcore
