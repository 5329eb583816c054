#include "core/takeover/restoring.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "core/admission.hpp"

namespace perfcore {
namespace {

class CoreRestorer {
public:
    CoreRestorer(const SavedCore& saved, Inheritance inheritance, std::deque<ManagedPmu>& pmus,
                 EventLifecycle& events)
        : saved_(saved), inheritance_(std::move(inheritance)), events_(events) {
        for (const SavedPmu& each : saved.pmus) {
            const auto found = std::ranges::find(pmus, each.name, &ManagedPmu::name);
            pmus_.push_back(found != pmus.end() && found->info().driver == each.driver ? &*found : nullptr);
        }
        for (auto event = inheritance_.kernel_events.begin(); const auto& each : saved.kernel_events) {
            ManagedPmu* const pmu = pmus_.at(each.pmu);
            kernel_events_.emplace_back(
                pmu != nullptr ? new SharedEvent(*pmu, std::move(*event), each.pinned_below) : nullptr);
            ++event;
        }
    }

    // Whether a child is restored depends on its parent, which may queue behind it. And no group may start
    // before all that the kernel is counting is known. So each stage is done for all groups.
    void run() {
        for_each_group([&](const SavedGroup& group) { prepare(group); });
        for_each_group([&](const SavedGroup& group) { settle_fate(group); });
        for_each_group([&](const SavedGroup& group) { report_if_lost(group); });

        std::vector<std::pair<const SavedSchedGroup*, SchedGroup*>> scheduled;
        for (const SavedSchedGroup& saved : saved_.groups) {
            if (SchedGroup* const sched = insert_sched_group(saved)) scheduled.emplace_back(&saved, sched);
        }
        for (const SavedScheduler& scheduler : saved_.schedulers) restore_scheduler(scheduler);
        for (const auto& [saved, sched] : scheduled) start(*saved, *sched);
        for (const auto& [saved, sched] : scheduled) {
            std::vector<Group*> groups;
            for (Group& group : sched->groups) groups.push_back(&group);
            const Ref<SchedGroup> kept(sched);
            for (Group* group : groups) events_.sharing().update(*group);
        }
    }

private:
    /// An event on its way into this core.
    struct Arrival {
        std::unique_ptr<Event> prepared;
        Event* event = nullptr;
        const SavedGroup* group = nullptr;
        std::string refusal;  ///< of its group
        Count final_count;
    };

    void for_each_group(const auto& visit) const {
        for (const SavedSchedGroup& sched : saved_.groups) std::ranges::for_each(sched.groups, visit);
    }

    Arrival& leader_of(const SavedGroup& group) { return arrivals_.at(group.members.at(0).number); }
    SampleSink* sink_of(const SavedEvent& event) const {
        return inheritance_.owners.sink_of(event.parent.value_or(event.number));
    }

    Target target_on(const ManagedPmu& pmu, const SavedTarget& saved) const {
        Target target{saved.task, saved.cpu ? pmu.home_after_takeover(*saved.cpu) : std::nullopt};
        if (saved.cpu && !target.cpu)
            throw Refusal(ENODEV, "It has no {} on CPU {}.", pmu.name(), *saved.cpu);
        if (saved.cgroup) target.cgroup = inheritance_.cgroups.at(*saved.cgroup);
        return target;
    }

    std::unique_ptr<Event> make_event(const SavedEvent& saved, const SavedTarget& target,
                                      const Event* leader) {
        ManagedPmu* const pmu = pmus_.at(saved.pmu);
        if (pmu == nullptr) {
            throw Refusal(ENOENT, "It has no PMU {} with the driver {}.", saved_.pmus[saved.pmu].name,
                          quote(saved_.pmus[saved.pmu].driver));
        }
        auto event = std::make_unique<Event>(Event{.pmu = *pmu,
                                                   .attr = saved.attr,
                                                   .state = saved.state,
                                                   .opener = saved.opener,
                                                   .shape = saved.shape});
        event->attr.target = target_on(*pmu, target);
        if (!saved.filter.empty()) event->attr.filter = new Filter(saved.filter);
        if (saved.state == Event::Switch::error) event->error = std::make_unique<std::string>(saved.error);
        if (leader != nullptr && leader->attr.target != event->attr.target)
            throw Refusal(EINVAL, "It has {} and {} on different CPUs.", leader->pmu.name(), pmu->name());

        if (saved.kernel_event) event->shared = kernel_events_.at(*saved.kernel_event);
        if (pmu->is_the_kernels()) return event;
        check_restrictions(pmu->info(), event->attr);
        event->shared = GroupSharing::make_shared_event(*event, leader);
        const CounterShape& shape = event->shared->event().shape;
        if (shape.divisor != saved.shape.divisor || shape.multiplier != saved.shape.multiplier)
            throw Refusal(EINVAL, "Its {} counts {} in other units.", pmu->name(), quote(saved.opener.event));
        return event;
    }

    void prepare(const SavedGroup& group) {
        for (const SavedEvent& member : group.members) arrivals_[member.number].group = &group;
        try {
            const Event* leader = nullptr;
            for (const SavedEvent& member : group.members) {
                Arrival& arrival = arrivals_.at(member.number);
                arrival.prepared = make_event(member, group.target, leader);
                arrival.event = arrival.prepared.get();
                if (leader == nullptr) leader = arrival.event;
            }
        } catch (const Refusal& refusal) {
            leader_of(group).refusal = refusal.what();
        }
    }

    /// For a child's copy it is that of the client's group.
    std::string& refusal_of(const SavedGroup& group) {
        const auto parent = group.members.at(0).parent;
        return leader_of(parent ? *arrivals_.at(*parent).group : group).refusal;
    }

    // A count without one of its children would be too low, so a client's group and its copies share a fate.
    void settle_fate(const SavedGroup& group) {
        if (refusal_of(group).empty()) refusal_of(group) = leader_of(group).refusal;
        for (const SavedEvent& member : group.members) {
            Count& count = arrivals_.at(member.parent.value_or(member.number)).final_count;
            count.total += member.total;
            count.total_at_reset += member.at_reset;
        }
    }

    void report_if_lost(const SavedGroup& group) {
        const SavedEvent& leader = group.members.at(0);
        if (leader.parent || refusal_of(group).empty() || sink_of(leader) == nullptr) return;
        std::vector<Count> counts;
        for (const SavedEvent& member : group.members) {
            Count& count = counts.emplace_back(arrivals_.at(member.number).final_count);
            count.read_at = events_.now();
            count.state = Count::State::error;
            count.reason = "The daemon that took over cannot count its group. " + refusal_of(group);
            count.enabled_so_far = count.total.enabled;
            count.shape = member.shape;
        }
        inheritance_.owners.lost(group, std::move(counts));
    }

    Group& insert_group(const SavedGroup& saved) {
        Group* group = nullptr;
        for (const SavedEvent& member : saved.members) {
            auto prepared = std::move(arrivals_.at(member.number).prepared);
            if (member.parent) {
                prepared->parent = arrivals_.at(*member.parent).event;
                prepared->parent->children.add(saved.target.task.value(), *prepared);
            }
            const Event& event = events_.insert(std::move(prepared), group, sink_of(member));
            if (member.sampler) event.sampler->restore(*member.sampler);
            group = event.group;
        }
        Group& whole = *leader_of(saved).event->group;
        whole.target_ended = saved.target_ended;
        for (const SavedEvent& member : saved.members) {
            if (!member.parent)
                inheritance_.owners.restored(member.number, *arrivals_.at(member.number).event);
        }
        return whole;
    }

    /// Null if none of its groups is restored.
    SchedGroup* insert_sched_group(const SavedSchedGroup& saved) {
        std::vector<const SavedGroup*> kept;
        std::vector<Group*> groups;
        for (const SavedGroup& group : saved.groups) {
            if (!refusal_of(group).empty() || sink_of(group.members.at(0)) == nullptr) continue;
            kept.push_back(&group);
            groups.push_back(&insert_group(group));
        }
        if (groups.empty()) return nullptr;
        SchedGroup& sched = events_.sharing().restore(groups);
        generations_.emplace(saved.generation, sched.generation());
        for (const SavedGroup* group : kept) {
            for (const SavedEvent& member : group->members) restore_totals(member, saved, sched);
        }
        return &sched;
    }

    void restore_totals(const SavedEvent& saved, const SavedSchedGroup& saved_sched,
                        const SchedGroup& sched) {
        Event& event = *arrivals_.at(saved.number).event;
        if (!event.group->is_live(event)) return event.baselines.restore(saved.total, saved.at_reset);
        SharedEvent& shared = *event.shared;
        shared.accounted_in = {};  // or the rest of this operation would not be enabled time
        if (sched.is_all_the_kernels()) {
            shared.accounted_until = saved_.kernel_events.at(saved.kernel_event.value()).accounted_until;
            event.baselines.restore(saved.total, saved.at_reset);
            return event.baselines.attach(shared, saved.attached_after);
        }
        // Nothing is known of the counter from its last reading to its next start.
        Duration pause = saved_sched.unread - saved.attached_after;
        if (saved_sched.paused_at) pause += events_.now() - *saved_sched.paused_at;
        const bool may_wrap =
            saved_sched.running && pause >= shortest_wrap(saved.shape).value_or(Duration::max());
        const Totals missed{.enabled = pause, .handed_over = pause, .wraps = may_wrap ? 1U : 0U};
        event.baselines.restore(saved.total + missed, saved.at_reset);
        event.baselines.attach(shared, Duration::zero());
        if (saved_sched.running) shared.note_handover();
    }

    void restore_programmed(std::span<const SavedProgrammedEvent> programmed, const Context& context,
                            Reconciler& reconciler) {
        for (const SavedProgrammedEvent& each : programmed) {
            const Ref<SharedEvent>& shared = kernel_events_.at(each.kernel_event);
            if (!shared) continue;
            const auto generation = generations_.find(each.generation);
            reconciler.restore({.shared = shared,
                                .instance = &shared->pmu().driver.instance(context.cpu()),
                                .counter = each.counter,
                                .generation = generation != generations_.end() ? generation->second : 0,
                                .leads = each.leads,
                                .refused = each.refused,
                                .last = each.last,
                                .read_at = each.read_at});
        }
    }

    // Events that nobody wants any more are among them, and are stopped when the write limit allows.
    void restore_scheduler(const SavedScheduler& saved) {
        ManagedPmu* const pmu = pmus_.at(saved.pmu);
        if (pmu == nullptr || (saved.context.cpu && !pmu->home_after_takeover(*saved.context.cpu))) return;
        Context& context = events_.contexts().of(target_on(*pmu, saved.context));
        Scheduler& scheduler = *context.scheduler_for(*pmu);
        restore_programmed(saved.programmed, context, scheduler.reconciler());
        scheduler.replan();
        events_.contexts().release(context);
    }

    void start(const SavedSchedGroup& saved, SchedGroup& sched) {
        Context& context = sched.groups.front().context;
        if (!saved.programmed.empty() && sched.limited_pmu() == nullptr)
            restore_programmed(saved.programmed, context, context.reconciler_for(sched));
        if (saved.running && sched.is_all_the_kernels()) context.reconciler_for(sched).resume(sched);
        context.dispatch(sched, sched.limited_pmu());
    }

    const SavedCore& saved_;
    Inheritance inheritance_;
    EventLifecycle& events_;
    std::vector<ManagedPmu*> pmus_;                // null for one that this daemon lacks
    std::vector<Ref<SharedEvent>> kernel_events_;  // null for those of such a PMU
    std::unordered_map<EventNumber, Arrival> arrivals_;
    std::unordered_map<std::uint64_t, std::uint64_t> generations_;  // the new one for each saved one
};

}  // namespace

void restore_events(const SavedCore& saved, Inheritance inheritance, std::deque<ManagedPmu>& pmus,
                    EventLifecycle& events) {
    CoreRestorer(saved, std::move(inheritance), pmus, events).run();
}

}  // namespace perfcore
