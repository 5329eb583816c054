#include "core/admission.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "core/scheduling/group_sharing.hpp"
#include "core/scheduling/planner.hpp"

namespace perfcore {
namespace {

std::string describe(const Target& target) {
    if (!target.task) return fmt::format("on CPU {}", *target.cpu);
    return fmt::format("in task {} on {}", target.task->pid,
                       target.cpu ? fmt::format("CPU {}", *target.cpu) : "any CPU");
}

void check_write_limit(const Event& event, std::span<const Candidate> members) {
    const ManagedPmu& pmu = event.pmu;
    // Where a start restarts all, the counters in use are already as few as the limit can pay for.
    if (pmu.policy.write_limits.empty() || pmu.info().restarts_all()) return;

    Change start;
    const auto counters =
        pmu.info().counters ? *pmu.driver.fit(members) : std::vector<CounterIndex>(members.size());
    for (const Candidate& member : members) {
        start.starts.push_back({member.event, counters[start.starts.size()]});
    }
    const PmuInstance& instance = *pmu.instances.front();
    const Writes needed = std::max(instance.cost(start), instance.read_cost() * members.size());
    if (const Writes allowed = capacity_of(pmu.policy.write_limits); needed > allowed) {
        throw Refusal(
            EINVAL,
            "A group of {} events needs {} writes at once, and the write limit of {} allows {}; make the "
            "group smaller or raise write_limit.",
            members.size(), needed.count, pmu.name(), allowed.count);
    }
}

}  // namespace

void check_sample_period(std::uint64_t period) {
    if (period > low_bits(63))
        throw Refusal(EINVAL, "A sample period must be below 2^63, and {} is not.", period);
}

Target find_target(const Machine& machine, int pid, int cpu) {
    Target target;
    if (pid == 0) {
        throw Refusal(EINVAL,
                      "pid 0 does not mean the caller here; give the task's own id, or a cpu and no pid.");
    }
    if (pid != -1) {
        target.task = machine.find_task(Pid{pid});
        if (!target.task) throw Refusal(ESRCH, "There is no task {}; it may have exited.", pid);
    }
    if (cpu != -1) {
        target.cpu = Cpu{cpu};
        if (!machine.is_online(Cpu{cpu})) {
            const auto online = machine.cpus();
            throw Refusal(cpu >= 0 && Cpu{cpu} < online.back() ? ENODEV : EINVAL,
                          "CPU {} is not online; choose one of {}.", cpu, format_cpu_list(online));
        }
    } else if (!target.task) {
        throw Refusal(EINVAL,
                      "cpu -1 means any CPU, which needs a task; give a pid, or open one event on each CPU.");
    }
    return target;
}

void check_restrictions(const PmuInfo& pmu, const EventAttr& attr) {
    const Restrictions& no = pmu.restrictions;
    if (attr.sample_period != 0 && no.no_sampling != 0) {
        throw Refusal(no.no_sampling,
                      "{} gives perfcored no overflow interrupt, so it cannot sample; leave out the period, "
                      "and subscribe for readings at an interval.",
                      pmu.name);
    }
    if (attr.target.task && no.no_tasks != 0) {
        throw Refusal(no.no_tasks, "{} cannot tell one task's events from another's; count system-wide.",
                      pmu.name);
    }
    if (attr.target.cgroup && (no.no_tasks != 0 || pmu.uncore))
        throw Refusal(EINVAL, "{} cannot tell one cgroup's events from another's; count system-wide.",
                      pmu.name);
    if (attr.filter && !pmu.counts_tracepoints)
        throw Refusal(EINVAL, "Only a tracepoint takes a filter, and this is an event of {}.", pmu.name);
    if (attr.exclude.any() && no.no_exclude != 0) {
        throw Refusal(no.no_exclude,
                      "{} counts in every mode alike; leave out the exclude flags and the modifiers u, k, h, "
                      "I, G and H.",
                      pmu.name);
    }
    if (attr.exclude.idle && no.no_exclude_idle != 0) {
        throw Refusal(no.no_exclude_idle,
                      "{} cannot exclude idle time; leave out that flag or the modifier I.", pmu.name);
    }
}

void check_direct(const ManagedPmu& pmu, const EventAttr& attr) {
    if (attr.sample_period != 0)
        throw Refusal(EOPNOTSUPP, "A direct descriptor is only for counting; leave out the period.");
    if (pmu.limited()) {
        throw Refusal(
            EOPNOTSUPP,
            "perfcored schedules the events of {}, so it gives out no direct descriptor there; count "
            "through the daemon.",
            pmu.name());
    }
    check_restrictions(pmu.info(), attr);
}

void check_sibling(const Event& sibling, const Event& leader) {
    if (sibling.attr.pinned || sibling.attr.exclusive) {
        throw Refusal(EINVAL, "Only a group's leader can be pinned or exclusive; set the flag there.");
    }
    if (&leader.group->leader() != &leader) {
        throw Refusal(EINVAL, "That leader is itself a member of a group; give the group's first event.");
    }
    if (sibling.attr.target.cgroup != leader.attr.target.cgroup)
        throw Refusal(EINVAL, "This event is not for its leader's cgroup; a group needs one target.");
    if (sibling.attr.target != leader.attr.target) {
        throw Refusal(EINVAL, "This event would count {} and its leader counts {}; a group needs one target.",
                      describe(sibling.attr.target), describe(leader.attr.target));
    }
    if (constexpr std::size_t most_members = 1024; leader.group->members.size() == most_members) {
        throw Refusal(E2BIG, "A group can have at most {} members; split it.", most_members);
    }
    for (const ManagedPmu* pmu : GroupSharing::limited_pmus(*leader.group)) {
        if (pmu == &sibling.pmu || !sibling.pmu.limited()) continue;
        throw Refusal(EINVAL,
                      "A group cannot span {} and {}, which are scheduled apart; open a group on each.",
                      pmu->name(), sibling.pmu.name());
    }
}

void check_fit(const Event& event, const Group* group) {
    const ManagedPmu& pmu = event.pmu;
    if (!pmu.limited()) return;

    std::vector<Ref<SharedEvent>> shared_events;
    const auto try_too = [&](const Event& member) {
        if (&member.pmu != &pmu) return;
        if (member.state != Event::Switch::on && pmu.info().ignores_disabled_members) return;
        shared_events.push_back(member.shared ? member.shared
                                              : GroupSharing::make_shared_event(member, &group->leader()));
    };
    if (group != nullptr) {
        for (const auto& member : group->members) try_too(*member);
    }
    try_too(event);

    std::vector<Candidate> members;
    for (const auto& shared : shared_events) members.push_back({.event = &shared->event()});
    if (pmu.counters() && members.size() > *pmu.counters()) {
        throw Refusal(EINVAL, "A group of {} events can never fit on {}; split it, or ungroup the events.",
                      members.size(), pmu.describe_counters());
    }
    if (!can_ever_fit(pmu, members)) {
        throw Refusal(EINVAL, "The counters of {} cannot count {} in this group; {}.", pmu.name(),
                      quote(event.opener.event), pmu.driver.remedy_for_misfit());
    }
    check_write_limit(event, members);
}

}  // namespace perfcore
