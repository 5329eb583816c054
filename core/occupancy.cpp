#include "core/occupancy.hpp"

#include <algorithm>

#include "core/scheduling/context.hpp"

namespace perfcore {
namespace {

void add_entries(const ManagedPmu& pmu, const SchedGroup& sched, std::optional<unsigned> only_uid,
                 std::vector<Occupancy::Entry>& entries) {
    for (const auto& shared : sched.members()) {
        if (&shared->pmu() != &pmu) continue;
        Occupancy::Entry entry{.target = sched.groups.front().leader().attr.target, .pinned = sched.pinned()};
        if (sched.running()) {
            entry.counter = sched.reconciler()->counter_of(*shared);
        } else {
            entry.reason = sched.groups.front().context.why_waiting(sched);
        }
        for (const Group& group : sched.groups) {
            if (only_uid && group.leader().opener.uid != only_uid) continue;
            if (++entry.sharers > Occupancy::most_openers) continue;
            entry.openers.push_back((*std::ranges::find(group.members, shared, &Event::shared))->opener);
        }
        entries.push_back(std::move(entry));
    }
}

}  // namespace

Occupancy occupancy_of(const ManagedPmu& pmu, const Scheduler& scheduler, std::optional<unsigned> only_uid) {
    Occupancy occupancy;
    const auto& running = scheduler.reconciler().running();
    for (const SchedGroup* sched : running) add_entries(pmu, *sched, only_uid, occupancy.running);
    std::ranges::sort(occupancy.running, {}, &Occupancy::Entry::counter);

    for (const auto kind : {&Queues::pinned, &Queues::flexible}) {
        for (const Queues* queues : scheduler.queues()) {
            if (queues == nullptr) continue;
            const auto& groups = (queues->*kind).groups();
            occupancy.waiting_groups += groups.size();
            for (const SchedGroup& sched : groups) {
                if (occupancy.waiting.size() >= Occupancy::most_waiting) break;
                if (!sched.running()) add_entries(pmu, sched, only_uid, occupancy.waiting);
            }
        }
    }
    occupancy.waiting.resize(std::min(occupancy.waiting.size(), Occupancy::most_waiting));
    occupancy.waiting_groups -= running.size();
    return occupancy;
}

}  // namespace perfcore
