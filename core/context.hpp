#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/agenda.hpp"
#include "core/group.hpp"
#include "core/queue.hpp"
#include "core/scheduler.hpp"

namespace perfcore {

/// A CPU or a task: its groups, its queues and its time.
///
/// A CPU has a scheduler for each limited PMU, which also places the groups of the task that runs there, its
/// guest. A task that the machine cannot observe is never a guest, and has schedulers of its own.
class Context {
public:
    Context(Agenda& agenda, Cpu cpu);
    Context(Agenda& agenda, TaskId task, bool observed);
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;
    ~Context();

    /// A CPU's own, or where an observed task is running.
    std::optional<Cpu> cpu() const { return host_ != nullptr ? host_->own_cpu_ : own_cpu_; }
    const std::optional<TaskId>& task() const { return task_; }
    /// A task's time passes only while it runs.
    Duration time() const;
    /// As it was when first asked for in this operation, so that a long read need not ask the clock for each
    /// event.
    Duration time_of_sweep();
    Whereabouts whereabouts() const;

    /// Of a CPU: `next` is about to run on it, with this context if it has one.
    void switch_to(std::optional<TaskId> next, Context* context);
    const std::optional<TaskId>& current_task() const { return current_task_; }
    Context* guest() const { return guest_; }

    /// Queues or runs a place whose lineup or home is new. A place that changes its home goes to the tail.
    void dispatch(Place& place, ManagedPmu* home);
    /// Forgets a place that has been withdrawn.
    void retire(Place& place);

    Queues* queues_for(const ManagedPmu& pmu);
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
    Queue& queue_of(Place& place);
    void run(FreeRunner& runner) const;
    void enter(Context& cpu);
    void leave();

    Agenda& agenda_;
    std::optional<Cpu> own_cpu_;
    std::optional<TaskId> task_;
    bool observed_ = false;

    std::optional<TaskId> current_task_;
    Context* guest_ = nullptr;
    Context* host_ = nullptr;
    Duration ran_{};
    Time entered_{};
    Sweep timed_in_{};
    Duration time_of_sweep_{};

    std::map<std::string, PmuQueues> queues_;  // by name, so that a task switch plans in a repeatable order
    std::map<const ManagedPmu*, Scheduler> schedulers_;
    std::map<std::uint64_t, FreeRunner> free_runners_;  // by Rank::turn
};

}  // namespace perfcore
