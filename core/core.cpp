#include "core/core.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"
#include "core/admission.hpp"

namespace perfcore {
namespace {

std::vector<Event*> with_children(std::span<Event* const> events) {
    std::vector<Event*> all(events.begin(), events.end());
    for (const Event* event : events) std::ranges::copy(event->children.all(), std::back_inserter(all));
    return all;
}

Sampler& sampler_of(const Event& event) {
    if (!event.sampler) throw Refusal(EINVAL, "This event does not sample; open it with a sample_period.");
    return *event.sampler;
}

// False if the write limit cut it short. A device that no longer answers cannot be helped, and nor can one
// that ignores its writes.
bool clear_leftovers(PmuInstance& instance, unsigned& writes_made) {
    constexpr unsigned most_writes = 2 * max_counters;
    try {
        for (; writes_made < most_writes && instance.has_leftovers(); ++writes_made) {
            if (!instance.meter().has_room(Writes{1})) return false;
            instance.clear_one_leftover();
        }
    } catch (const Refusal&) {
        writes_made = most_writes;
    }
    return true;
}

}  // namespace

std::vector<Event*> events_within(Reach reach, Event& event) {
    if (reach == Reach::event) return {&event};
    std::vector<Event*> members;
    for (const auto& member : event.group->members) members.push_back(member.get());
    return members;
}

const Event& leader_of(const Event& event) { return event.group->leader(); }

Core::Core(Clock& clock, Machine& machine, Budgets::LogSource shared_logs)
    : machine_(machine),
      budgets_(clock, std::move(shared_logs)),
      operations_(clock, monitor_),
      events_(operations_, machine),
      monitor_(operations_, machine, pmus_, events_) {}

ManagedPmu& Core::add_pmu(Pmu& driver, Policy policy, bool real_device) {
    ManagedPmu& pmu = pmus_.emplace_back(
        ManagedPmu{.driver = driver, .policy = std::move(policy), .real_device = real_device});
    for (const Cpu cpu : pmu.info().cpus) pmu.instances.push_back(&driver.instance(cpu));
    if (!events_.contexts().tasks_observed() && pmu.info().restrictions.no_tasks == 0) {
        pmu.instances.push_back(&driver.instance(std::nullopt));
    }
    for (PmuInstance* instance : pmu.instances) {
        if (real_device) instance->meter().assume_a_write_now();
        leftover_writes_[instance] = 0;  // After a crash it may be unsafe to allocate.
    }
    budgets_.follow_policy(pmu);
    return pmu;
}

void Core::set_policies(std::span<const Policy> policies) {
    const OperationQueue::Operation operation(operations_);
    std::vector<ManagedPmu*> changed;
    for (std::size_t i = 0; i < pmus_.size(); ++i) {
        ManagedPmu& pmu = pmus_[i];
        const bool was_limited = pmu.limited();
        if (std::exchange(pmu.policy, policies[i]) == policies[i]) continue;
        changed.push_back(&pmu);
        // This comes first, since regrouping takes readings, which can cost writes.
        if (was_limited) budgets_.follow_policy(pmu);
    }
    if (changed.empty()) return;

    events_.contexts().for_each([&](Context& context) {
        for (Group& group : context.groups) {
            events_.sharing().update(group);
            group.sched->known_to_fit = false;
        }
        for (const ManagedPmu* pmu : changed) context.policy_changed(*pmu);
    });
    // A group that ran freely and must now queue has just been stopped, and could not have waited for a
    // limit.
    for (const ManagedPmu* pmu : changed) budgets_.follow_policy(*pmu);
}

Event& Core::open(ManagedPmu& pmu, EventAttr attr, Event* leader, Opener opener, SampleSink* sink) {
    const OperationQueue::Operation operation(operations_);
    check_restrictions(pmu.info(), attr);
    if (attr.target.cpu) attr.target.cpu = pmu.driver.home_cpu(*attr.target.cpu);

    const bool unseen_exec = attr.target.task && !events_.contexts().tasks_observed();
    attr.inherit = attr.target.task && (leader != nullptr ? leader->attr.inherit : attr.inherit);
    attr.enable_on_exec = attr.enable_on_exec && attr.target.task && (attr.disabled || !unseen_exec);
    const bool on = !attr.disabled || (attr.enable_on_exec && unseen_exec);

    auto event = std::make_unique<Event>(Event{.pmu = pmu,
                                               .attr = attr,
                                               .state = on ? Event::Switch::on : Event::Switch::off,
                                               .opener = std::move(opener)});
    Group* const group = leader != nullptr ? leader->group : nullptr;
    if (group != nullptr) {
        try {
            check_sibling(*event, *leader);
        } catch (const Refusal&) {
            // In Linux a fault of the event itself comes first.
            GroupSharing::make_shared_event(*event, nullptr);
            throw;
        }
        GroupSharing::prepare_members(*group);
    }
    event->shared = GroupSharing::make_shared_event(*event, leader);
    check_fit(*event, group);
    return events_.add(std::move(event), group, sink);
}

void Core::close(Event& event) {
    const OperationQueue::Operation operation(operations_);
    for (const Event* each : with_children(events_within(Reach::event, event))) {
        if (each->sampler) each->sampler->flush();
    }
    events_.remove(event);
}

void Core::close_all(std::span<Event* const> events) {
    const OperationQueue::Operation operation(operations_);
    const auto all = with_children(events);
    for (Event* event : all) event->state = Event::Switch::off;
    update_groups_of(all);
    for (Event* event : events) events_.remove(*event);
}

void Core::enable(Event& event, Reach reach) {
    const auto events = events_within(reach, event);
    if (!event.group->leader().attr.pinned) {
        flip(events, Event::Switch::on);
        return;
    }
    // Linux enables members one by one, and a pinned group that grows can put others in error on the way.
    for (Event* member : events) flip({&member, 1}, Event::Switch::on);
}

void Core::disable(Event& event, Reach reach) { flip(events_within(reach, event), Event::Switch::off); }

void Core::flip(std::span<Event* const> events, Event::Switch state) {
    const OperationQueue::Operation operation(operations_);
    const auto all = with_children(events);
    Event& first = *events.front();
    if (state == Event::Switch::on && &first == &first.group->leader() && awaits_unseen_exec(first)) {
        first.shared->event().timeline()->begin_now();
    }
    for (Event* event : all) {
        // As in Linux, disabling neither clears an error nor calls off an enable_on_exec.
        const bool stays = state == Event::Switch::off &&
                           (event->state == Event::Switch::error || awaits_unseen_exec(*event));
        if (!stays) event->state = state;
    }
    update_groups_of(all);
}

// An update costs as much as the group is long, so each group gets one.
void Core::update_groups_of(std::span<Event* const> events) {
    std::unordered_set<const Group*> updated;
    for (Event* event : events) {
        if (updated.insert(event->group).second) events_.sharing().update(*event->group);
    }
}

void Core::reset(Event& event, Reach reach) {
    const OperationQueue::Operation operation(operations_);
    for (Event* each : with_children(events_within(reach, event))) {
        each->baselines.reset(each->baselines.attached() ? Reconciler::update_totals(*each->group->sched)
                                                         : Duration::zero());
    }
}

void Core::set_period(Event& event, std::uint64_t period) {
    const OperationQueue::Operation operation(operations_);
    Sampler& sampler = sampler_of(event);
    check_sample_period(period);
    if (period == 0)
        throw Refusal(EINVAL, "A sample period must be at least 1; disable the event to stop its samples.");
    sampler.set_period(period);
    event.attr.sample_period = period;
}

void Core::refresh(Event& event, std::uint64_t overflows) {
    Sampler& sampler = sampler_of(event);
    if (event.attr.inherit)
        throw Refusal(EINVAL, "An inheriting event cannot be refreshed; open it without inherit.");
    sampler.refresh(overflows);
    enable(event, Reach::event);
}

Time Core::read(std::span<Event* const> events, const std::function<void(Count&&)>& use) {
    const OperationQueue::Operation operation(operations_);
    for (const Event* event : events) take_readings(*event);
    operation.do_deferred_work();  // a reading that fails, or that uses up a refresh, changes the state
    const Time read_at = operations_.now();
    for (const Event* event : events) use(count_of(*event, read_at));
    return read_at;
}

std::vector<Count> Core::read(std::span<Event* const> events) {
    std::vector<Count> counts;
    read(events, [&](Count&& count) { counts.push_back(std::move(count)); });
    return counts;
}

std::vector<Cpu> Core::online_cpus(const ManagedPmu& pmu) const {
    std::vector<Cpu> cpus;
    for (const Cpu home : pmu.info().cpus) {
        if (pmu.info().uncore || machine_.is_online(home)) cpus.push_back(stand_in(pmu, home));
    }
    return cpus;
}

Cpu Core::default_cpu(const ManagedPmu& pmu) const {
    const std::vector<Cpu> cpus = online_cpus(pmu);
    if (cpus.empty()) throw Refusal(ENODEV, "No CPU of {} is online; bring one back.", pmu.name());
    return cpus.front();
}

std::vector<Target> Core::scheduled_contexts(const ManagedPmu& pmu) {
    std::vector<Target> targets;
    events_.contexts().for_each([&](const Context& context) {
        if (context.schedulers().contains(&pmu)) targets.push_back(context.target());
    });
    return targets;
}

Occupancy Core::occupancy(const ManagedPmu& pmu, const Target& context, std::optional<unsigned> only_uid) {
    const Context* found = events_.contexts().find(context);
    if (found == nullptr || !found->schedulers().contains(&pmu)) return {};
    return occupancy_of(pmu, found->schedulers().at(&pmu), only_uid);
}

CoreSnapshot Core::save() {
    {
        const OperationQueue::Operation operation(operations_);
        std::vector<Sampler*> samplers;
        events_.contexts().for_each([&](Context& context) {
            for (const Group& group : context.groups) {
                Reconciler::update_totals(*group.sched);
                for (const auto& member : group.members) {
                    if (member->sampler) samplers.push_back(member->sampler.get());
                }
            }
        });
        for (Sampler* sampler : samplers) sampler->flush();
    }
    return take_snapshot(pmus_, budgets_, events_.contexts());
}

void Core::let_go_of_logs() {
    for (const ManagedPmu& pmu : pmus_) Budgets::let_go_of_logs(pmu);
}

// The events come back under the policies that they had, so that whatever is new is an ordinary reload. That
// is in the same operation, so no limited PMU is written to under its old policy.
void Core::restore(const SavedCore& saved, Inheritance inheritance) {
    notice_changes();
    const OperationQueue::Operation operation(operations_);
    budgets_.restore_named(saved.budgets);
    std::vector<Policy> policies;
    for (ManagedPmu& pmu : pmus_) {
        policies.push_back(pmu.policy);
        for (PmuInstance* instance : pmu.instances)
            forget_state_of(*instance);  // It was probed while in use.
        const auto old = std::ranges::find(saved.pmus, pmu.name(), &SavedPmu::name);
        if (old == saved.pmus.end()) {
            budgets_.follow_policy(pmu);
            continue;
        }
        pmu.policy = old->policy;
        pmu.stats = old->stats;
        budgets_.restore(pmu, old->instances);
    }
    restore_events(saved, std::move(inheritance), pmus_, events_);
    set_policies(policies);
    for (const ManagedPmu& pmu : pmus_) {
        for (PmuInstance* instance : pmu.instances) {
            if (instance->meter().excludes_other_daemons()) instance->meter().lock();
        }
    }
}

bool Core::quiesce() {
    bool idle = true;
    events_.contexts().for_each([&](const Context& context) { idle = idle && context.idle(); });
    return idle && stop_leftovers();
}

void Core::abandon_events(const std::set<const PmuInstance*>* only) {
    for (const ManagedPmu& pmu : pmus_) {
        if (!pmu.info().has_registers) continue;
        for (PmuInstance* instance : pmu.instances) {
            if (only != nullptr && !only->contains(instance)) continue;
            instance->meter().record_spending();
            forget_state_of(*instance);
        }
    }
}

bool Core::stop_leftovers(const std::set<const PmuInstance*>* only) {
    bool stopped = true;
    for (const ManagedPmu& pmu : pmus_) {
        for (PmuInstance* instance : pmu.instances) {
            if (only == nullptr || only->contains(instance))
                stopped = clear_leftovers(*instance, leftover_writes_[instance]) && stopped;
        }
    }
    return stopped;
}

}  // namespace perfcore
