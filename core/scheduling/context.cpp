#include "core/scheduling/context.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace perfcore {

void Context::switch_to(std::optional<TaskId> next, Context* context) {
    if (running_task_ != context && running_task_ != nullptr) running_task_->leave();
    current_task_ = next;
    if (std::exchange(running_task_, context) != context && context != nullptr) context->enter(*this);
}

void Context::switch_cgroup(CgroupPath path) {
    if (std::exchange(current_cgroup_, std::move(path)) == current_cgroup_ || cgroup_times_.empty()) return;
    std::vector<SchedGroup*> switched;
    for (Group& group : groups) {
        const Ref<const Cgroup>& cgroup = group.leader().attr.target.cgroup;
        if (cgroup && group.sched->is_away() == cgroup->path.contains(current_cgroup_))
            switched.push_back(group.sched.get());
    }
    for (SchedGroup* group : switched) Reconciler::withdraw(*group);
    for (const auto& [cgroup, held] : cgroup_times_) {
        if (const auto time = held.lock()) time->set_running(cgroup->path.contains(current_cgroup_));
    }
    for (SchedGroup* group : switched) dispatch(*group, group->limited_pmu());
}

std::shared_ptr<TaskTimeline> Context::time_of(const Ref<const Cgroup>& cgroup) {
    if (cgroup_) return nullptr;
    if (auto time = cgroup_times_[cgroup].lock()) return time;
    const auto time = std::make_shared<CgroupTime>(operations_.clock());
    time->set_running(cgroup->path.contains(current_cgroup_));
    cgroup_times_[cgroup] = time;
    std::erase_if(cgroup_times_, [](const auto& entry) { return entry.second.expired(); });
    return time;
}

void Context::enter(Context& cpu) {
    current_cpu_ = &cpu;
    move_to(cpu.cpu());
    for (auto& [name, entry] : queues_) scheduler_for(*entry.pmu)->replan();
    for (auto& [turn, unlimited] : unlimited_) run(unlimited);
}

void Context::leave() {
    for (auto& [name, entry] : queues_) scheduler_for(*entry.pmu)->switch_out(*this);
    for (auto& [turn, unlimited] : unlimited_) Reconciler::withdraw(unlimited.group);
    move_to(std::nullopt);
    current_cpu_ = nullptr;
    for (auto& [turn, unlimited] : unlimited_) run(unlimited);
}

void Context::admit(SchedGroup& group, ManagedPmu* limited_pmu) {
    if (group.limited_pmu_ == limited_pmu && group.rank_ != Rank{}) return;
    retire(group);
    group.limited_pmu_ = limited_pmu;
    if (limited_pmu != nullptr) {
        queue_of(group).admit(group);
    } else {
        group.rank_ = {.turn = operations_.next_serial()};
    }
}

Reconciler& Context::reconciler_for(SchedGroup& group) {
    return group.limited_pmu_ != nullptr ? scheduler_for(*group.limited_pmu_)->reconciler()
                                         : unlimited_of(group).reconciler;
}

void Context::dispatch(SchedGroup& group, ManagedPmu* limited_pmu) {
    admit(group, limited_pmu);
    const bool enabled = !group.members().empty();
    if (limited_pmu == nullptr && enabled) {
        run(unlimited_of(group));
    } else if (limited_pmu != nullptr && enabled) {
        queue_of(group).set_enabled(group, true);
        if (Scheduler* scheduler = scheduler_for(*limited_pmu)) scheduler->note_change(group, true);
    } else {
        retire(group);
    }
}

void Context::retire(SchedGroup& group) {
    if (group.queue_ != nullptr) {
        group.queue_->set_enabled(group, false);
        if (Scheduler* scheduler = scheduler_for(*group.limited_pmu_)) scheduler->note_change(group, false);
    } else if (const auto unlimited = unlimited_.find(group.rank_.turn);
               unlimited != unlimited_.end() && &unlimited->second.group == &group) {
        unlimited->second.reconciler.adopt({}, cpu());
        unlimited_.erase(unlimited);
    }
}

void Context::run(UnlimitedGroup& unlimited) const {
    Plan plan;
    if (on_hardware() && unlimited.group.may_run_on(cpu())) plan.push_back({.group = &unlimited.group});
    unlimited.reconciler.adopt(std::move(plan), cpu());
}

Scheduler* Context::scheduler_for(ManagedPmu& pmu) {
    if (observed_) return current_cpu_ != nullptr ? current_cpu_->scheduler_for(pmu) : nullptr;
    const auto queues = [this, &pmu] {
        return RankedQueues{queues_for(pmu),
                            running_task_ != nullptr ? running_task_->queues_for(pmu) : nullptr};
    };
    return &schedulers_.try_emplace(&pmu, pmu, *this, queues).first->second;
}

Queue& Context::queue_of(SchedGroup& group) {
    Queues& queues = queues_.try_emplace(group.limited_pmu_->name(), PmuQueues{.pmu = group.limited_pmu_})
                         .first->second.queues;
    return group.pinned() ? queues.pinned : queues.flexible;
}

Queues* Context::queues_for(const ManagedPmu& pmu) {
    const auto found = queues_.find(pmu.name());
    return found != queues_.end() ? &found->second.queues : nullptr;
}

void Context::policy_changed(const ManagedPmu& pmu) {
    if (Queues* queues = queues_for(pmu)) queues->flexible.misfits.reset();
    if (const auto found = schedulers_.find(&pmu); found != schedulers_.end()) found->second.policy_changed();
}

void Context::forget_registers(const PmuInstance* only) {
    for (auto& [pmu, scheduler] : schedulers_) scheduler.forget_registers(only);
    for (auto& [turn, unlimited] : unlimited_) unlimited.reconciler.forget_registers(only);
}

bool Context::idle() const {
    return unlimited_.empty() && std::ranges::all_of(schedulers_, [](const auto& entry) {
               return entry.second.reconciler().idle();
           });
}

std::string Context::why_waiting(const SchedGroup& group) {
    if (!on_hardware()) return "Its task is not running.";
    if (group.is_away()) return fmt::format("No task of its cgroup is running on CPU {}.", *cpu());
    if (!group.may_run_on(cpu())) {
        return fmt::format("It counts on CPU {}, and its task is on CPU {}.", *group.bound_to(), *cpu());
    }
    return group.limited_pmu_ != nullptr ? scheduler_for(*group.limited_pmu_)->why_waiting(group) : "";
}

}  // namespace perfcore
