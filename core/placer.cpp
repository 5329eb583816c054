#include "core/placer.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/context.hpp"
#include "core/lookout.hpp"

namespace perfcore {
namespace {

void put_in_error(Group& group, std::string reason) {
    group.leader().state = Event::Switch::error;
    group.leader().error = std::move(reason);
}

bool never_shares(const EventAttr& attr) {
    return attr.exclusive || attr.inherit || attr.enable_on_exec || attr.sample_period != 0;
}

void link(Group& group, std::shared_ptr<Place> place) {
    group.place = std::move(place);
    group.in_place = group.place->groups.insert(group.place->groups.end(), &group);
}

}  // namespace

std::shared_ptr<Slot> Placer::make_slot(const Event& member, const Event* leader) {
    EventAttr attr = member.attr;
    if (!attr.enable_on_exec) attr.disabled = member.state != Event::Switch::on;
    // A driver can make nothing of another driver's events, and the core alone keeps such a group together.
    const bool same_driver = leader != nullptr && leader->pmu.info().driver == member.pmu.info().driver;
    return std::make_shared<Slot>(
        member.pmu, member.pmu.driver.event_init(attr, same_driver ? &leader->slot->event() : nullptr));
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
    if (group.is_live(group.leader()) && agenda_.lookout().lacks_its_cpu(group)) {
        put_in_error(group, fmt::format("CPU {} is offline; enable the event again once it is back.",
                                        *group.context.cpu()));
    }

    const auto likeness = likeness_of(group, home);
    if (is_up_to_date(group, home, likeness.has_value())) return;

    if (group.place && group.place->groups.size() == 1) unlist(*group.place);
    const auto alike = likeness ? shared_.find(*likeness) : shared_.end();
    if (group.place && (alike != shared_.end() || group.place->groups.size() > 1)) detach(group);
    if (alike != shared_.end()) {
        join(group, alike->second.lock());
        return;
    }

    reshape(group, home);
    if (likeness && !group.place->lineup().empty()) {
        listings_.emplace(group.place.get(), shared_.emplace(*likeness, group.place).first);
    }
}

std::optional<Placer::Likeness> Placer::likeness_of(const Group& group, const ManagedPmu* home) {
    const EventAttr& leader = group.leader().attr;
    Likeness likeness{.home = home, .target = leader.target, .pinned = leader.pinned};
    for (const auto& member : group.members) {
        if (!member->pmu.policy.share || never_shares(member->attr)) return std::nullopt;
        if (group.is_live(*member))
            likeness.members.emplace_back(&member->pmu, member->attr.code, member->attr.exclude);
    }
    if (likeness.members.empty()) return std::nullopt;
    return likeness;
}

bool Placer::is_up_to_date(const Group& group, const ManagedPmu* home, bool shareable) const {
    if (!group.place || group.place->home != home || listings_.contains(group.place.get()) != shareable)
        return false;
    std::size_t live = 0;
    for (const auto& member : group.members) {
        if (group.is_live(*member) != member->ledger.attached()) return false;
        if (member->ledger.attached()) ++live;
    }
    return live == group.place->lineup().size();
}

void Placer::join(Group& group, std::shared_ptr<Place> place) {
    const Duration unread = place->update();
    auto slot = place->lineup().begin();
    for (const auto& member : group.members) {
        member->slot = group.is_live(*member) ? *slot++ : nullptr;
        if (member->slot) member->ledger.attach(*member->slot, unread);
    }
    link(group, std::move(place));
}

// Gives a group that shares with nobody a place with its present lineup.
void Placer::reshape(Group& group, ManagedPmu* home) {
    if (!group.place) {
        link(group,
             std::make_shared<Place>(agenda_, group.context, group.leader().attr,
                                     [this](Place& place, const std::string& why) { fail(place, why); }));
    }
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
    place.withdraw();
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
    const std::shared_ptr<Place> place = std::exchange(group.place, nullptr);
    place->groups.erase(group.in_place);

    const bool others_stay = !place->groups.empty();
    if (!others_stay) place->withdraw();
    const Duration unread = place->update();
    for (const auto& member : group.members) {
        member->ledger.detach(unread);
        if (others_stay && !never_shares(member->attr)) member->slot.reset();
    }
    if (others_stay) return;
    unlist(*place);
    group.context.retire(*place);
}

void Placer::unlist(const Place& place) {
    if (const auto listing = listings_.extract(&place)) shared_.erase(listing.mapped());
}

void Placer::fail(Place& place, const std::string& reason) {
    for (Group* group : std::vector(place.groups.begin(), place.groups.end())) {
        if (!group->is_live(group->leader())) continue;
        put_in_error(*group, reason);
        update(*group);
    }
}

}  // namespace perfcore
