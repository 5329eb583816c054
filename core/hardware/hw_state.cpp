#include "core/hardware/hw_state.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"

namespace perfcore {
namespace {

// A group can span PMUs. In this order its leader starts last, which on the host starts the group at once.
enum class CallOrder { stops, siblings, main, leaders };

void sort_by_start(std::vector<const ProgrammedEvent*>& wanted_events) {
    std::ranges::sort(wanted_events, {}, &ProgrammedEvent::serial);
}

}  // namespace

const ProgrammedEvent* HwState::find(const SharedEvent& shared) const {
    const auto found = programmed_.find(&shared);
    return found != programmed_.end() ? &found->second : nullptr;
}

bool HwState::has_alarm() const {
    return std::ranges::any_of(programmed_,
                               [](const auto& entry) { return entry.second.alarm_at.has_value(); });
}

std::ptrdiff_t HwState::events_on_main() const {
    return std::ranges::count(programmed_, main_, [](const auto& entry) { return entry.second.instance; });
}

std::vector<ProgrammedEvent> HwState::needed_by(const PlannedGroup& planned, std::optional<Cpu> cpu) const {
    std::vector<ProgrammedEvent> wanted_events;
    for (const auto& shared : planned.group->members()) {
        PmuInstance* const instance = &shared->pmu().driver.instance(cpu);
        wanted_events.push_back({.shared = shared,
                                 .instance = instance,
                                 .counter = instance == main_ ? planned.counters[wanted_events.size()] : 0,
                                 .generation = planned.group->generation(),
                                 .leads = wanted_events.empty()});
    }
    return wanted_events;
}

bool HwState::has(const ProgrammedEvent& wanted) const {
    const ProgrammedEvent* programmed = find(*wanted.shared);
    return programmed != nullptr && !programmed->refused && programmed->instance == wanted.instance &&
           programmed->counter == wanted.counter &&
           (programmed->generation == wanted.generation ||
            !programmed->shared->pmu().info().starts_groups_whole);
}

Step HwState::difference(std::vector<ProgrammedEvent> wanted) const {
    Step step;
    std::unordered_set<const SharedEvent*> kept;
    for (ProgrammedEvent& programmed : wanted) {
        if (has(programmed)) {
            kept.insert(programmed.shared.get());
        } else {
            step.starts.push_back(std::move(programmed));
        }
    }
    for (const auto& [shared, programmed] : programmed_) {
        if (!kept.contains(shared)) step.stops.push_back(&programmed);
    }
    sort_by_start(step.stops);
    return step;
}

void HwState::forget_registers(const PmuInstance* only) {
    std::erase_if(programmed_, [&](const auto& entry) { return entry.second.is_in(only); });
}

std::map<PmuInstance*, std::vector<Binding>> HwState::in_registers() const {
    std::map<PmuInstance*, std::vector<Binding>> bindings;
    for (const auto& [shared, programmed] : programmed_) {
        if (programmed.has_registers() && !programmed.refused)
            bindings[programmed.instance].push_back(programmed.binding());
    }
    return bindings;
}

std::vector<HwState::Call> HwState::calls_for(const Step& step) const {
    std::map<CallOrder, std::vector<Call>> ordered;
    const auto change_for = [&](const ProgrammedEvent& programmed, CallOrder order) -> Change& {
        auto& calls = ordered[programmed.instance == main_ ? CallOrder::main : order];
        const auto call = std::ranges::find(calls, programmed.instance, &Call::instance);
        return (call != calls.end() ? *call : calls.emplace_back(Call{.instance = programmed.instance}))
            .change;
    };
    for (const ProgrammedEvent* programmed : step.stops)
        change_for(*programmed, CallOrder::stops).stops.push_back(programmed->binding());
    for (const ProgrammedEvent& programmed : step.starts) {
        change_for(programmed, programmed.leads ? CallOrder::leaders : CallOrder::siblings)
            .starts.push_back(programmed.binding());
    }

    if (const auto main = ordered.find(CallOrder::main); main != ordered.end()) {
        std::vector<const ProgrammedEvent*> kept;
        for (const auto& [shared, programmed] : programmed_) {
            if (programmed.instance == main_ && std::ranges::count(step.stops, &programmed) == 0)
                kept.push_back(&programmed);
        }
        sort_by_start(kept);
        for (const ProgrammedEvent* programmed : kept)
            main->second.front().change.kept.push_back(programmed->binding());
    }

    std::vector<Call> calls;
    for (auto& [order, some] : ordered) std::ranges::move(some, std::back_inserter(calls));
    return calls;
}

std::vector<std::pair<PmuInstance*, Writes>> HwState::cost(const Step& step) const {
    std::vector<std::pair<PmuInstance*, Writes>> costs;
    for (const auto& [instance, change] : calls_for(step))
        costs.emplace_back(instance, instance->cost(change));
    return costs;
}

std::optional<std::string> HwState::apply(Step step) {
    std::optional<std::string> failure;
    for (const auto& [instance, change] : calls_for(step)) {
        try {
            instance->apply(change);
        } catch (const Refusal& refusal) {
            if (!failure) failure = refusal.what();
        }
    }
    for (const ProgrammedEvent* programmed : step.stops) {
        const SharedEvent* const shared = programmed->shared.get();
        ++shared->pmu().stats.dels;
        programmed_.erase(shared);
    }
    for (ProgrammedEvent& programmed : step.starts) {
        const SharedEvent* const shared = programmed.shared.get();
        ++shared->pmu().stats.adds;
        programmed.refused = failure.has_value();
        programmed.serial = operations_.next_serial();
        ensure(programmed_.emplace(shared, std::move(programmed)).second,
               "a slot is stopped before it starts again");
    }
    return failure;
}

}  // namespace perfcore
