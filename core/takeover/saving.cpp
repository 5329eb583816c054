#include "core/takeover/saving.hpp"

#include <algorithm>

namespace perfcore {
namespace {

// With multiplexing off a group keeps its counters, so it must come before those that wait.
auto position_of(const SchedGroup* sched) {
    const ManagedPmu* const pmu = sched->limited_pmu();
    const bool yields = pmu != nullptr && pmu->policy.mux == Mux::off && sched->reconciler() == nullptr;
    return std::pair(yields && !sched->pinned(), sched->rank());
}

class CoreSaver {
public:
    explicit CoreSaver(const std::deque<ManagedPmu>& pmus) {
        for (const ManagedPmu& pmu : pmus) {
            pmu_numbers_.emplace(&pmu, pmu_numbers_.size());
            snapshot.saved.pmus.push_back(
                {pmu.name(), pmu.info().driver, pmu.policy, pmu.stats, Budgets::save(pmu)});
        }
    }

    void add(const SchedGroup& sched) {
        SavedSchedGroup& saved = snapshot.saved.groups.emplace_back(
            SavedSchedGroup{.generation = sched.generation(), .running = sched.running()});
        for (const Group& group : sched.groups) saved.groups.push_back(save(group));
        if (sched.limited_pmu() == nullptr && sched.reconciler() != nullptr)
            saved.programmed = save(sched.reconciler()->hardware());
        if (sched.members().empty() || sched.is_all_the_kernels()) return;

        saved.unread = sched.time() - sched.members().front()->accounted_until;
        if (sched.groups.front().context.on_hardware() && !sched.is_away())
            saved.paused_at = sched.context().operations().now();
    }

    void add_schedulers_of(const Context& context) {
        for (const auto& [pmu, scheduler] : context.schedulers()) {
            auto programmed = save(scheduler.reconciler().hardware());
            if (programmed.empty()) continue;
            snapshot.saved.schedulers.push_back(
                {save(context.target()), pmu_numbers_.at(pmu), std::move(programmed)});
        }
    }

    CoreSnapshot snapshot;

private:
    EventNumber number_of(const Event& event) {
        return snapshot.events.try_emplace(&event, snapshot.events.size()).first->second;
    }

    std::size_t number_of(const SharedEvent& shared) {
        const auto [entry, is_new] = kernel_event_numbers_.try_emplace(&shared, kernel_event_numbers_.size());
        if (is_new) {
            snapshot.kernel_events.push_back(&shared.event());
            snapshot.saved.kernel_events.push_back(
                {pmu_numbers_.at(&shared.pmu()), shared.pinned_below(), shared.accounted_until});
        }
        return entry->second;
    }

    SavedTarget save(const Target& target) {
        if (!target.cgroup) return {target.task, target.cpu};
        snapshot.cgroups.emplace(target.cgroup->id, target.cgroup);
        return {target.task, target.cpu, target.cgroup->id};
    }

    SavedGroup save(const Group& group) {
        SavedGroup saved{save(group.leader().attr.target), group.target_ended};
        for (const auto& member : group.members) saved.members.push_back(save(*member));
        return saved;
    }

    SavedEvent save(const Event& event) {
        SavedEvent saved{.number = number_of(event),
                         .pmu = pmu_numbers_.at(&event.pmu),
                         .opener = event.opener,
                         .attr = event.attr,
                         .filter = std::string(event.attr.filter_text()),
                         .shape = event.shape,
                         .state = event.state,
                         .error = event.state == Event::Switch::error ? *event.error : "",
                         .total = event.baselines.total(),
                         .at_reset = event.baselines.total_at_reset(),
                         .attached_after = event.baselines.attached_after()};
        if (event.parent != nullptr) saved.parent = number_of(*event.parent);
        if (event.shared && event.pmu.is_the_kernels()) saved.kernel_event = number_of(*event.shared);
        if (event.sampler) saved.sampler = event.sampler->save();
        return saved;
    }

    std::vector<SavedProgrammedEvent> save(const HwState& hardware) {
        std::vector<SavedProgrammedEvent> saved;
        for (const ProgrammedEvent& each : hardware.all()) {
            if (!each.shared->pmu().is_the_kernels()) continue;
            saved.push_back({number_of(*each.shared), each.counter, each.generation, each.leads, each.refused,
                             each.last, each.read_at});
        }
        return saved;
    }

    std::unordered_map<const ManagedPmu*, std::size_t> pmu_numbers_;
    std::unordered_map<const SharedEvent*, std::size_t> kernel_event_numbers_;
};

}  // namespace

CoreSnapshot take_snapshot(const std::deque<ManagedPmu>& pmus, const Budgets& budgets,
                           ContextTable& contexts) {
    CoreSaver saver(pmus);
    saver.snapshot.saved.budgets = budgets.save_named();
    std::vector<const SchedGroup*> scheduled;
    contexts.for_each([&](const Context& context) {
        saver.add_schedulers_of(context);
        for (const Group& group : context.groups) {
            if (&group.sched->groups.front() == &group) scheduled.push_back(group.sched.get());
        }
    });
    std::ranges::stable_sort(scheduled, {}, position_of);
    for (const SchedGroup* sched : scheduled) saver.add(*sched);
    return std::move(saver.snapshot);
}

}  // namespace perfcore
