#pragma once

// Where a context is, and how much time has passed in it. time_enabled and time_running are measured in
// that time.
//
// A CPU's time always passes, and a task's only while it runs. An emulated machine reports its task
// switches, so its tasks are "observed". The host's are not, and their groups ask the driver for the time
// instead.

#include <algorithm>
#include <optional>

#include "core/accounting/shared_event.hpp"
#include "core/common/operations.hpp"

namespace perfcore {

class ContextTime {
public:
    /// A CPU's own, or where an observed task is running.
    std::optional<Cpu> cpu() const { return cpu_; }
    const std::optional<TaskId>& task() const { return task_; }
    /// What it is the context of.
    Target target() const { return {task_, task_ ? std::nullopt : cpu_, cgroup_}; }
    bool is_timed_by_driver() const { return cgroup_ || (task_ && !observed_); }
    Duration time() const { return time_at(operations_.now()); }
    Duration time_of_operation() const { return time_at(operations_.time_of_operation()); }
    SampleOrigin sample_origin() const {
        return {operations_.now(), cpu_.value_or(Cpu{-1}),
                (task_ ? task_ : current_task_).value_or(TaskId{}).pid};
    }
    OperationQueue& operations() const { return operations_; }

protected:
    ContextTime(OperationQueue& operations, Cpu cpu, Ref<const Cgroup> cgroup)
        : operations_(operations), cpu_(cpu), cgroup_(std::move(cgroup)) {}
    ContextTime(OperationQueue& operations, TaskId task, bool observed)
        : operations_(operations), task_(task), observed_(observed) {}

    /// An observed task starts to run on `cpu`, or with none stops.
    void move_to(std::optional<Cpu> cpu) {
        ran_ = time();
        entered_ = operations_.now();
        cpu_ = cpu;
    }

    OperationQueue& operations_;
    std::optional<Cpu> cpu_;
    Ref<const Cgroup> cgroup_;
    std::optional<TaskId> task_;
    /// Whether it is a task whose switches the machine reports, as an emulated one does.
    bool observed_ = false;
    /// Of a CPU: the task that is running there.
    std::optional<TaskId> current_task_;

private:
    Duration time_at(Time time) const {
        if (!observed_) return time.time_since_epoch();
        return cpu_ ? ran_ + std::max(time - entered_, Duration::zero()) : ran_;
    }

    Duration ran_{};
    Time entered_{};
};

}  // namespace perfcore
