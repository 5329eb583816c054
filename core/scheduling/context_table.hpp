#pragma once

#include <map>
#include <set>

#include "core/scheduling/context.hpp"

namespace perfcore {

/// The contexts of a machine: one for each CPU in use, and one for each task that has events.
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
