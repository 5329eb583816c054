#include "core/hardware/hw_state.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace perfcore {
namespace {

/// When asked about each programmed event in order, it says whether the step stops that one.
auto is_stopped_by(const Step& step) {
    return [next = step.stops.begin(), end = step.stops.end()](const ProgrammedEvent& programmed) mutable {
        const bool stops = next != end && *next == &programmed;
        if (stops) ++next;
        return stops;
    };
}

}  // namespace

template <typename Condition>
void HwState::erase_if(Condition condition) {
    for (auto each = programmed_.begin(); each != programmed_.end();) {
        if (!condition(*each)) {
            ++each;
            continue;
        }
        ProgrammedEvent** link = &each->shared->programmed;
        while (*link != &*each) link = &(*link)->elsewhere;
        *link = each->elsewhere;
        each = programmed_.erase(each);
    }
}

HwState::~HwState() {
    erase_if([](const ProgrammedEvent& /*programmed*/) { return true; });
}

bool HwState::has_alarm() const {
    return std::ranges::any_of(programmed_,
                               [](const auto& programmed) { return programmed.alarm_at.has_value(); });
}

std::vector<Binding> HwState::on_main_after(const Step& step) const {
    std::vector<Binding> bindings;
    for (auto stops = is_stopped_by(step); const ProgrammedEvent& programmed : programmed_) {
        if (!stops(programmed) && programmed.instance == main_) bindings.push_back(programmed.binding());
    }
    for (const ProgrammedEvent& programmed : step.starts) {
        if (programmed.instance == main_) bindings.push_back(programmed.binding());
    }
    return bindings;
}

HwState::Wanted HwState::wanted(const PlannedGroup& planned, std::size_t member,
                                std::optional<Cpu> cpu) const {
    const SchedGroup& group = *planned.group;
    const SharedEvent& shared = *group.members()[member];
    const Wanted place = &shared.pmu() == group.limited_pmu() ? Wanted{main_, planned.counters[member]}
                                                              : Wanted{&shared.pmu().driver.instance(cpu)};
    const ProgrammedEvent* const programmed = find(shared);
    const bool is_there =
        programmed != nullptr && !programmed->refused && programmed->instance == place.instance &&
        programmed->counter == place.counter &&
        (programmed->generation == group.generation() || !shared.pmu().info().starts_groups_whole);
    return {place.instance, place.counter, is_there ? programmed : nullptr};
}

bool HwState::has(const PlannedGroup& planned, std::optional<Cpu> cpu) const {
    for (std::size_t member = 0; member < planned.group->members().size(); ++member) {
        if (wanted(planned, member, cpu).already_there == nullptr) return false;
    }
    return true;
}

Step HwState::difference(const Plan& plan, std::optional<Cpu> cpu) const {
    Step step;
    const std::uint64_t serial = operations_.next_serial();
    for (const PlannedGroup& planned : plan) {
        for (std::size_t member = 0; member < planned.group->members().size(); ++member) {
            const auto [instance, counter, already_there] = wanted(planned, member, cpu);
            if (already_there != nullptr) {
                already_there->kept_in = serial;
                continue;
            }
            step.starts.push_back({.shared = planned.group->members()[member],
                                   .instance = instance,
                                   .counter = counter,
                                   .generation = planned.group->generation(),
                                   .leads = member == 0});
        }
    }
    for (const ProgrammedEvent& programmed : programmed_) {
        if (programmed.kept_in != serial) step.stops.push_back(&programmed);
    }
    return step;
}

void HwState::forget_registers(const PmuInstance* only) {
    erase_if([&](const ProgrammedEvent& programmed) { return programmed.is_in(only); });
}

auto HwState::in_registers() const -> boost::container::small_vector<std::pair<PmuInstance*, Bindings>, 1> {
    decltype(in_registers()) all;
    for (const ProgrammedEvent& programmed : programmed_) {
        if (!programmed.has_registers() || programmed.refused) continue;
        const auto found = std::ranges::find(all, programmed.instance, &decltype(all)::value_type::first);
        (found != all.end() ? *found : all.emplace_back(programmed.instance, Bindings{}))
            .second.push_back(programmed.binding());
    }
    return all;
}

HwState::Calls HwState::calls_for(const Step& step) const {
    Calls calls;
    const auto change_for = [&](const ProgrammedEvent& programmed, CallOrder order) -> Change& {
        if (programmed.instance == main_) order = CallOrder::main;
        const auto place = std::ranges::find_if(calls, [&](const Call& call) {
            return call.order > order || (call.order == order && call.instance == programmed.instance);
        });
        const bool is_new = place == calls.end() || place->order != order;
        return (is_new ? calls.insert(place, {order, programmed.instance}) : place)->change;
    };
    for (const ProgrammedEvent* programmed : step.stops)
        change_for(*programmed, CallOrder::stops).stops.push_back(programmed->binding());
    for (const ProgrammedEvent& programmed : step.starts) {
        change_for(programmed, programmed.leads ? CallOrder::leaders : CallOrder::siblings)
            .starts.push_back(programmed.binding());
    }

    if (const auto main = std::ranges::find(calls, CallOrder::main, &Call::order); main != calls.end()) {
        main->change.kept.reserve(programmed_.size());
        for (auto stops = is_stopped_by(step); const ProgrammedEvent& programmed : programmed_) {
            if (!stops(programmed) && programmed.instance == main_)
                main->change.kept.push_back(programmed.binding());
        }
    }
    return calls;
}

void HwState::add_price(const Step& step, Price& price) const {
    const auto has_budget = [](const PmuInstance* instance) { return instance->meter().budget() != nullptr; };
    if (std::ranges::none_of(step.stops, has_budget, &ProgrammedEvent::instance) &&
        std::ranges::none_of(step.starts, has_budget, &ProgrammedEvent::instance))
        return;
    for (const Call& call : calls_for(step)) price.add(*call.instance, call.instance->cost(call.change));
}

std::optional<std::string> HwState::apply(Step step) {
    std::optional<std::string> failure;
    for (const Call& call : calls_for(step)) {
        try {
            call.instance->apply(call.change);
        } catch (const Refusal& refusal) {
            if (!failure) failure = refusal.what();
        }
    }
    for (const ProgrammedEvent* programmed : step.stops) ++programmed->shared->pmu().stats.dels;
    erase_if(is_stopped_by(step));
    for (ProgrammedEvent& start : step.starts) {
        ++start.shared->pmu().stats.adds;
        start.refused = failure.has_value();
        add(std::move(start));
    }
    return failure;
}

void HwState::add(ProgrammedEvent started) {
    ensure(find(*started.shared) == nullptr, "an event is stopped before it starts again");
    ProgrammedEvent& programmed = programmed_.emplace_back(std::move(started));
    programmed.owner = this;
    programmed.elsewhere = std::exchange(programmed.shared->programmed, &programmed);
}

}  // namespace perfcore
