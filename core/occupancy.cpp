#include "core/occupancy.hpp"

#include <algorithm>

#include "core/scheduling/context.hpp"

namespace perfcore {
namespace {

void add_entries(const ManagedPmu& pmu, const Place& place, std::optional<unsigned> only_uid,
                 std::vector<Occupancy::Entry>& entries) {
    for (const auto& slot : place.lineup()) {
        if (&slot->pmu() != &pmu) continue;
        Occupancy::Entry entry{.target = place.groups.front().leader().attr.target, .pinned = place.pinned()};
        if (place.running()) {
            entry.counter = place.stage->counter_of(*slot);
        } else {
            entry.reason = place.groups.front().context.why_waiting(place);
        }
        for (const Group& group : place.groups) {
            if (only_uid && group.leader().provenance.uid != only_uid) continue;
            if (++entry.sharers > Occupancy::most_openers) continue;
            entry.openers.push_back((*std::ranges::find(group.members, slot, &Event::slot))->provenance);
        }
        entries.push_back(std::move(entry));
    }
}

}  // namespace

Occupancy occupancy_of(const ManagedPmu& pmu, std::optional<Cpu> cpu, const Scheduler& scheduler,
                       std::optional<unsigned> only_uid) {
    Occupancy occupancy{.cpu = cpu};
    const auto& running = scheduler.stage().running();
    for (const Place* place : running) add_entries(pmu, *place, only_uid, occupancy.running);
    std::ranges::sort(occupancy.running, {}, &Occupancy::Entry::counter);

    for (const auto kind : {&Queues::pinned, &Queues::flexible}) {
        for (const Queues* queues : scheduler.queues()) {
            if (queues == nullptr) continue;
            const auto& places = (queues->*kind).places();
            occupancy.waiting_groups += places.size();
            for (const Place& place : places) {
                if (occupancy.waiting.size() >= Occupancy::most_waiting) break;
                if (!place.running()) add_entries(pmu, place, only_uid, occupancy.waiting);
            }
        }
    }
    occupancy.waiting.resize(std::min(occupancy.waiting.size(), Occupancy::most_waiting));
    occupancy.waiting_groups -= running.size();
    return occupancy;
}

}  // namespace perfcore
