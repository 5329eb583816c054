#pragma once

// The contexts of a machine: one for each CPU in use, and one for each task that has events. A task's
// context outlives its last group for as long as the write limit keeps that group on the hardware.

#include <map>
#include <set>

#include "core/scheduling/context.hpp"

namespace perfcore {

class ContextTable {
public:
    ContextTable(OperationQueue& operations, bool tasks_observed);

    bool tasks_observed() const { return tasks_observed_; }
    Context& of(const Target& target);
    Context* find(TaskId task);

    /// Drops a task's context once it has no groups and the hardware has let go of them.
    void release(Context& context);

    template <typename Visit>
    void for_each(Visit visit) {
        for (auto& [cpu, context] : cpus_) visit(context);
        for (auto& [task, context] : tasks_) visit(context);
    }

private:
    Context* cpu_running(TaskId task);
    void collect();

    OperationQueue& operations_;
    bool tasks_observed_;
    std::map<Cpu, Context> cpus_;
    std::map<TaskId, Context> tasks_;
    std::set<TaskId> released_;
    DeferredWork collect_;
};

}  // namespace perfcore
