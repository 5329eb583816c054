#include "core/scheduling/context.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace perfcore {

void Context::switch_to(std::optional<TaskId> next, Context* context) {
    if (guest_ != context && guest_ != nullptr) guest_->leave();
    current_task_ = next;
    if (std::exchange(guest_, context) != context && context != nullptr) context->enter(*this);
}

void Context::enter(Context& cpu) {
    host_ = &cpu;
    move_to(cpu.cpu());
    for (auto& [name, entry] : queues_) scheduler_for(*entry.pmu)->replan();
    for (auto& [turn, runner] : free_runners_) run(runner);
}

void Context::leave() {
    for (auto& [name, entry] : queues_) scheduler_for(*entry.pmu)->switch_out(*this);
    for (auto& [turn, runner] : free_runners_) Stage::withdraw(runner.place);
    move_to(std::nullopt);
    host_ = nullptr;
    for (auto& [turn, runner] : free_runners_) run(runner);
}

void Context::dispatch(Place& place, ManagedPmu* home) {
    if (place.home != home || place.rank == Rank{}) {
        retire(place);
        place.home = home;
        if (home != nullptr) {
            queue_of(place).admit(place);
        } else {
            place.rank = {.turn = agenda_.next_serial()};
        }
    }

    const bool enabled = !place.lineup().empty();
    if (home == nullptr && enabled) {
        run(free_runners_.try_emplace(place.rank.turn, agenda_, place).first->second);
    } else if (home != nullptr && enabled) {
        queue_of(place).set_enabled(place, true);
        if (Scheduler* scheduler = scheduler_for(*home)) scheduler->note_change(place, true);
    } else {
        retire(place);
    }
}

void Context::retire(Place& place) {
    if (place.queue != nullptr) {
        place.queue->set_enabled(place, false);
        if (Scheduler* scheduler = scheduler_for(*place.home)) scheduler->note_change(place, false);
    } else if (const auto runner = free_runners_.find(place.rank.turn);
               runner != free_runners_.end() && &runner->second.place == &place) {
        runner->second.stage.adopt({}, cpu());
        free_runners_.erase(runner);
    }
}

void Context::run(FreeRunner& runner) const {
    Plan plan;
    if (on_hardware() && runner.place.may_run_on(cpu())) plan.push_back({.place = &runner.place});
    runner.stage.adopt(std::move(plan), cpu());
}

Scheduler* Context::scheduler_for(ManagedPmu& pmu) {
    if (observed_) return host_ != nullptr ? host_->scheduler_for(pmu) : nullptr;
    const auto queues = [this, &pmu] {
        return RankedQueues{queues_for(pmu), guest_ != nullptr ? guest_->queues_for(pmu) : nullptr};
    };
    return &schedulers_.try_emplace(&pmu, pmu, *this, queues).first->second;
}

Queue& Context::queue_of(Place& place) {
    Queues& queues =
        queues_.try_emplace(place.home->name(), PmuQueues{.pmu = place.home}).first->second.queues;
    return place.pinned() ? queues.pinned : queues.flexible;
}

Queues* Context::queues_for(const ManagedPmu& pmu) {
    const auto found = queues_.find(pmu.name());
    return found != queues_.end() ? &found->second.queues : nullptr;
}

void Context::policy_changed(const ManagedPmu& pmu) {
    if (const auto found = schedulers_.find(&pmu); found != schedulers_.end()) found->second.policy_changed();
}

void Context::resume() {
    for (auto& [pmu, scheduler] : schedulers_) scheduler.resume();
    for (auto& [turn, runner] : free_runners_) runner.stage.resume();
}

bool Context::idle() const {
    return free_runners_.empty() &&
           std::ranges::all_of(schedulers_, [](const auto& entry) { return entry.second.stage().idle(); });
}

std::string Context::why_waiting(const Place& place) {
    if (!on_hardware()) return "Its task is not running.";
    if (!place.may_run_on(cpu())) {
        return fmt::format("It counts on CPU {}, and its task is on CPU {}.", *place.bound_to(), *cpu());
    }
    return place.home != nullptr ? scheduler_for(*place.home)->why_waiting(place) : "";
}

}  // namespace perfcore
