#pragma once

// The contexts of a machine: one for each CPU in use, and one for each task that has events. Where tasks are
// not observed, each cgroup with events has one on each CPU too. Those of tasks and cgroups outlive their
// last group for as long as the write limit keeps that group on the hardware.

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
    Context* find(const Target& target);

    /// Drops a task's or a cgroup's context once it has no groups and the hardware has let go of them.
    void release(Context& context);

    template <typename Visit>
    void for_each(Visit visit) {
        for (auto& [cpu, context] : cpus_) visit(context);
        for (auto& [task, context] : tasks_) visit(context);
        for (auto& [key, context] : cgroups_) visit(context);
    }
    /// Visits those that can have groups of this cgroup.
    template <typename Visit>
    void for_each_with(const Cgroup& cgroup, Visit visit) {
        if (tasks_observed_) {
            for (auto& [cpu, context] : cpus_) visit(context);
        }
        for (auto each = cgroups_.lower_bound({cgroup.id, Cpu{0}});
             each != cgroups_.end() && each->first.first == cgroup.id; ++each)
            visit(each->second);
    }

private:
    Context* cpu_running(TaskId task);
    void collect();

    OperationQueue& operations_;
    bool tasks_observed_;
    std::map<Cpu, Context> cpus_;
    std::map<TaskId, Context> tasks_;
    std::map<std::pair<std::uint64_t, Cpu>, Context> cgroups_;
    std::set<Context*> released_;
    DeferredWork collect_;
};

}  // namespace perfcore
