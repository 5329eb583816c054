#pragma once

// Where a context is, and how much time has passed in it. time_enabled and time_running are measured in
// that time.
//
// A CPU's time always passes, and a task's only while it runs. An emulated machine reports its task
// switches, so its tasks are "observed". The host's are not, and their groups ask the driver for the time
// instead.

#include <optional>

#include "core/accounting/shared_event.hpp"
#include "core/common/operations.hpp"

namespace perfcore {

class ContextTime {
public:
    /// A CPU's own, or where an observed task is running.
    std::optional<Cpu> cpu() const { return cpu_; }
    const std::optional<TaskId>& task() const { return task_; }
    Duration time() const {
        if (!observed_) return operations_.now().time_since_epoch();
        return cpu_ ? ran_ + (operations_.now() - entered_) : ran_;
    }
    /// As it was when first asked for in this operation, so that a long read need not ask the clock for each
    /// event.
    Duration time_of_operation() {
        if (std::exchange(timed_in_, operations_.current()) != operations_.current())
            time_of_operation_ = time();
        return time_of_operation_;
    }
    SampleOrigin sample_origin() const {
        return {operations_.now(), cpu_.value_or(Cpu{-1}),
                (task_ ? task_ : current_task_).value_or(TaskId{}).pid};
    }
    OperationQueue& operations() const { return operations_; }

protected:
    ContextTime(OperationQueue& operations, Cpu cpu) : operations_(operations), cpu_(cpu) {}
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
    std::optional<TaskId> task_;
    /// Whether it is a task whose switches the machine reports, as an emulated one does.
    bool observed_ = false;
    /// Of a CPU: the task that is running there.
    std::optional<TaskId> current_task_;

private:
    Duration ran_{};
    Time entered_{};
    OperationId timed_in_{};
    Duration time_of_operation_{};
};

}  // namespace perfcore
