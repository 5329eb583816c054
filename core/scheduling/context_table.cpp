#include "core/scheduling/context_table.hpp"

namespace perfcore {

ContextTable::ContextTable(OperationQueue& operations, bool tasks_observed)
    : operations_(operations), tasks_observed_(tasks_observed), collect_(operations, [this] { collect(); }) {}

Context& ContextTable::of(const Target& target) {
    if (target.cgroup && !tasks_observed_)
        return cgroups_.try_emplace({target.cgroup->id, *target.cpu}, operations_, *target.cpu, target.cgroup)
            .first->second;
    if (!target.task) return cpus_.try_emplace(*target.cpu, operations_, *target.cpu).first->second;

    const auto [entry, is_new] = tasks_.try_emplace(*target.task, operations_, *target.task, tasks_observed_);
    if (Context* cpu = is_new ? cpu_running(*target.task) : nullptr)
        cpu->switch_to(target.task, &entry->second);
    return entry->second;
}

Context* ContextTable::find(TaskId task) {
    const auto found = tasks_.find(task);
    return found != tasks_.end() ? &found->second : nullptr;
}

Context* ContextTable::find(const Target& target) {
    if (target.task) return find(*target.task);
    return !target.cgroup || cgroups_.contains({target.cgroup->id, *target.cpu}) ? &of(target) : nullptr;
}

Context* ContextTable::cpu_running(TaskId task) {
    for (auto& [cpu, context] : cpus_) {
        if (context.current_task() == task) return &context;
    }
    return nullptr;
}

void ContextTable::release(Context& context) {
    if ((!context.task() && !context.is_timed_by_driver()) || !context.groups.empty()) return;
    released_.insert(&context);
    collect_.request();
}

// A context that a write limit keeps busy is looked at again when the next one is released.
void ContextTable::collect() {
    std::erase_if(released_, [&](const Context* context) {
        if (!context->groups.empty()) return true;
        if (!context->idle()) return false;
        const auto [task, cpu, cgroup] = context->target();
        if (Context* running = task ? cpu_running(*task) : nullptr) running->switch_to(task, nullptr);
        task ? tasks_.erase(*task) : cgroups_.erase({cgroup->id, *cpu});
        return true;
    });
}

}  // namespace perfcore
