#include "core/scheduling/context_table.hpp"

namespace perfcore {

ContextTable::ContextTable(OperationQueue& operations, bool tasks_observed)
    : operations_(operations), tasks_observed_(tasks_observed), collect_(operations, [this] { collect(); }) {}

Context& ContextTable::of(const Target& target) {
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

Context* ContextTable::cpu_running(TaskId task) {
    for (auto& [cpu, context] : cpus_) {
        if (context.current_task() == task) return &context;
    }
    return nullptr;
}

void ContextTable::release(Context& context) {
    if (!context.task() || !context.groups.empty()) return;
    released_.insert(*context.task());
    collect_.request();
}

// A context that a write limit keeps busy is looked at again when the next one is released.
void ContextTable::collect() {
    std::erase_if(released_, [&](TaskId task) {
        const Context& context = tasks_.at(task);
        if (!context.groups.empty()) return true;
        if (!context.idle()) return false;
        if (Context* cpu = cpu_running(task)) cpu->switch_to(task, nullptr);
        tasks_.erase(task);
        return true;
    });
}

}  // namespace perfcore
