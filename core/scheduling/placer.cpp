#include "core/scheduling/placer.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "core/scheduling/context.hpp"
#include "core/scheduling/likeness.hpp"

namespace perfcore {
namespace {

void put_in_error(Group& group, std::string reason) {
    group.leader().state = Event::Switch::error;
    group.leader().error = std::make_unique<std::string>(std::move(reason));
}

void link(Group& group, Ref<Place> place) {
    group.place = std::move(place);
    group.place->groups.push_back(group);
}

bool is_up_to_date(const Group& group, const ManagedPmu* home, bool shareable) {
    if (!group.place || group.place->home != home || group.place->in_shared.is_linked() != shareable)
        return false;
    std::size_t live = 0;
    for (const auto& member : group.members) {
        if (group.is_live(*member) != member->ledger.attached()) return false;
        if (member->ledger.attached()) ++live;
    }
    return live == group.place->lineup().size();
}

// The kernel takes the flag only at an open. A group that is opened again loses the children that have
// inherited it and the exec that has enabled it, so one that may have either stays as it is.
bool must_be_pinned_anew(const Group& group) {
    const Event& leader = group.leader();
    if (!leader.slot || group.task_ended || leader.slot->pinned_below() == group.needs_pinning_below())
        return false;
    return awaits_unseen_exec(leader) || !(leader.attr.inherit || leader.attr.enable_on_exec);
}

void join(Group& group, Place& place) {
    const Duration unread = Stage::update(place);
    auto slot = place.lineup().begin();
    for (const auto& member : group.members) {
        member->slot = group.is_live(*member) ? *slot++ : nullptr;
        if (member->slot) member->ledger.attach(*member->slot, unread);
    }
    link(group, &place);
}

}  // namespace

Ref<Slot> Placer::make_slot(const Event& member, const Event* leader) {
    EventAttr attr = member.attr;
    if (!attr.enable_on_exec) attr.disabled = member.state != Event::Switch::on;
    const bool pin =
        leader == nullptr && (member.group != nullptr ? member.group->needs_pinning_below()
                                                      : !attr.pinned && member.pmu.restrains_kernel());
    attr.pinned = attr.pinned || pin;
    // A driver can make nothing of another driver's events, and the core alone keeps such a group together.
    const bool same_driver = leader != nullptr && leader->pmu.info().driver == member.pmu.info().driver;
    return new Slot(member.pmu,
                    member.pmu.driver.event_init(attr, same_driver ? &leader->slot->event() : nullptr), pin);
}

void Placer::drop_slots(Group& group) {
    for (const auto& member : group.members) {
        if (!member->sampler) member->slot.reset();
    }
}

void Placer::equip(Group& group) {
    for (const auto& member : group.members) {
        const bool leads = member.get() == &group.leader();
        if (member->slot || (!leads && member->state != Event::Switch::on)) continue;
        member->slot = make_slot(*member, leads ? nullptr : &group.leader());
    }
}

std::vector<ManagedPmu*> Placer::limited_pmus(const Group& group) {
    std::vector<ManagedPmu*> pmus;
    for (const auto& member : group.members) {
        if (member->pmu.limited() && std::ranges::count(pmus, &member->pmu) == 0)
            pmus.push_back(&member->pmu);
    }
    return pmus;
}

void Placer::update(Group& group) {
    const auto limited = limited_pmus(group);
    ManagedPmu* const home = limited.empty() ? nullptr : limited.front();
    if (limited.size() > 1 && group.is_live(group.leader())) {
        put_in_error(
            group, fmt::format("The policy now limits both {} and {}, and a group can span only one limited "
                               "PMU; open its events separately.",
                               limited[0]->name(), limited[1]->name()));
    }
    if (group.is_live(group.leader()) && group.lacks_its_cpu(machine_)) {
        put_in_error(group, fmt::format("CPU {} is offline; enable the event again once it is back.",
                                        *group.context.cpu()));
    }

    if (must_be_pinned_anew(group)) {
        detach(group);
        drop_slots(group);
    }

    const auto likeness = likeness_of(group);
    if (is_up_to_date(group, home, likeness.has_value())) return;

    if (group.place && group.place->groups.size() > 1) detach(group);
    if (group.place) unlist(*group.place);
    if (Place* const alike = likeness ? find_alike(group, home, *likeness) : nullptr) {
        detach(group);
        join(group, *alike);
        return;
    }

    reshape(group, home);
    if (likeness && !group.place->lineup().empty()) {
        group.place->likeness = *likeness;
        shared_.insert(*group.place);
    }
}

Place* Placer::find_alike(const Group& group, const ManagedPmu* home, std::size_t likeness) {
    const auto [first, last] = shared_.equal_range(likeness);
    const auto alike =
        std::find_if(first, last, [&](const Place& place) { return may_share(group, home, place); });
    return alike != last ? &*alike : nullptr;
}

// Gives a group that shares with nobody a place with its present lineup.
void Placer::reshape(Group& group, ManagedPmu* home) {
    if (!group.place) link(group, new Place(group.context, group.leader().attr, on_failure_));
    try {
        if (group.is_live(group.leader())) equip(group);
    } catch (const Refusal& refusal) {
        if (refusal.code() == ESRCH) {
            group.task_ended = true;
        } else {
            put_in_error(group, refusal.what());
        }
    }

    Place& place = *group.place;
    Stage::withdraw(place);
    Place::Lineup lineup;
    for (const auto& member : group.members) {
        member->ledger.detach(Duration::zero());
        if (!group.is_live(*member)) continue;
        lineup.push_back(member->slot);
        member->ledger.attach(*member->slot, Duration::zero());
    }
    place.set_lineup(std::move(lineup));
    group.context.dispatch(place, home);
}

void Placer::detach(Group& group) {
    if (!group.place) return;
    const Ref<Place> place = std::exchange(group.place, nullptr);
    place->groups.erase(place->groups.iterator_to(group));

    const bool others_stay = !place->groups.empty();
    if (!others_stay) Stage::withdraw(*place);
    const Duration unread = Stage::update(*place);
    for (const auto& member : group.members) {
        member->ledger.detach(unread);
        if (others_stay && !never_shares(member->attr)) member->slot.reset();
    }
    if (others_stay) return;
    unlist(*place);
    group.context.retire(*place);
}

void Placer::unlist(Place& place) {
    if (place.in_shared.is_linked()) shared_.erase(shared_.iterator_to(place));
}

void Placer::fail(Place& place, const std::string& reason) {
    std::vector<Group*> groups;
    for (Group& group : place.groups) groups.push_back(&group);
    for (Group* group : groups) {
        if (!group->is_live(group->leader())) continue;
        put_in_error(*group, reason);
        update(*group);
    }
}

}  // namespace perfcore
