#include "core/scheduling/group_sharing.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "core/scheduling/context.hpp"
#include "core/scheduling/sharing_key.hpp"

namespace perfcore {
namespace {

void link(Group& group, Ref<SchedGroup> sched) {
    group.sched = std::move(sched);
    group.sched->groups.push_back(group);
}

bool is_up_to_date(const Group& group, const ManagedPmu* limited_pmu, bool shareable) {
    if (!group.sched || group.sched->limited_pmu() != limited_pmu || group.sched->shareable() != shareable)
        return false;
    std::size_t live = 0;
    for (const auto& member : group.members) {
        if (group.is_live(*member) != member->baselines.attached()) return false;
        if (member->baselines.attached()) ++live;
    }
    return live == group.sched->members().size();
}

// The kernel takes the flag only at an open. A group that is opened again loses the children that have
// inherited it and the exec that has enabled it, so one that may have either stays as it is.
bool must_be_pinned_anew(const Group& group) {
    const Event& leader = group.leader();
    if (!leader.shared || group.target_ended || leader.shared->pinned_below() == group.needs_pinning_below())
        return false;
    return awaits_unseen_exec(leader) || !(leader.attr.inherit || leader.attr.enable_on_exec);
}

void share(Group& group, SchedGroup& sched) {
    auto shared = sched.members().begin();
    for (const auto& member : group.members) member->shared = group.is_live(*member) ? *shared++ : nullptr;
    link(group, &sched);
}

void join(Group& group, SchedGroup& sched) {
    const Duration unread = Reconciler::update_totals(sched);
    share(group, sched);
    for (const auto& member : group.members) {
        if (member->shared) member->baselines.attach(*member->shared, unread);
    }
}

void set_members(Group& group, SchedGroup::Members members) {
    const Ref<const Cgroup>& cgroup = group.leader().attr.target.cgroup;
    group.sched->set_members(std::move(members), cgroup ? group.context.time_of(cgroup) : nullptr);
}

}  // namespace

Ref<SharedEvent> GroupSharing::make_shared_event(const Event& member, const Event* leader) {
    EventAttr attr = member.attr;
    if (!attr.enable_on_exec) attr.disabled = member.state != Event::Switch::on;
    // A new leader has no group yet.
    const bool pin =
        leader == nullptr && (member.group != nullptr ? member.group->needs_pinning_below()
                                                      : !attr.pinned && member.pmu.restrains_kernel());
    attr.pinned = attr.pinned || pin;
    // A driver can make nothing of another driver's events, and the core alone keeps such a group together.
    const bool same_driver = leader != nullptr && leader->pmu.info().driver == member.pmu.info().driver;
    return new SharedEvent(
        member.pmu, member.pmu.driver.event_init(attr, same_driver ? &leader->shared->event() : nullptr),
        pin);
}

void GroupSharing::drop_shared_events(Group& group) {
    for (const auto& member : group.members) {
        if (!member->sampler) member->shared.reset();
    }
}

void GroupSharing::prepare_members(Group& group) {
    for (const auto& member : group.members) {
        const bool leads = member.get() == &group.leader();
        if (member->shared || (!leads && member->state != Event::Switch::on)) continue;
        member->shared = make_shared_event(*member, leads ? nullptr : &group.leader());
    }
}

std::vector<ManagedPmu*> GroupSharing::limited_pmus(const Group& group) {
    std::vector<ManagedPmu*> pmus;
    for (const auto& member : group.members) {
        if (member->pmu.limited() && std::ranges::count(pmus, &member->pmu) == 0)
            pmus.push_back(&member->pmu);
    }
    return pmus;
}

void GroupSharing::update(Group& group) {
    const auto limited = limited_pmus(group);
    ManagedPmu* const limited_pmu = limited.empty() ? nullptr : limited.front();
    if (limited.size() > 1 && group.is_live(group.leader())) {
        group.put_in_error(
            fmt::format("The policy now limits both {} and {}, and a group can span only one limited "
                        "PMU; open its events separately.",
                        limited[0]->name(), limited[1]->name()));
    }
    if (group.is_live(group.leader()) && group.lacks_its_cpu(machine_)) {
        group.put_in_error(
            fmt::format("CPU {} is offline; enable the event again once it is back.", *group.context.cpu()));
    }

    if (must_be_pinned_anew(group)) {
        detach(group);
        drop_shared_events(group);
    }

    const auto sharing_key = sharing_key_of(group);
    if (is_up_to_date(group, limited_pmu, sharing_key.has_value())) return;

    if (group.sched && group.sched->groups.size() > 1) detach(group);
    if (group.sched) unlist(*group.sched);
    if (SchedGroup* const identical =
            sharing_key ? find_identical(group, limited_pmu, *sharing_key) : nullptr) {
        detach(group);
        join(group, *identical);
        return;
    }

    reshape(group, limited_pmu);
    list(*group.sched, sharing_key);
}

SchedGroup& GroupSharing::restore(std::span<Group* const> groups) {
    Group& first = *groups.front();
    SchedGroup::Members members;
    for (const auto& member : first.members) {
        if (first.is_live(*member)) members.push_back(member->shared);
    }
    link(first, new SchedGroup(first.context, first.leader().attr, on_failure_));
    SchedGroup& sched = *first.sched;
    set_members(first, std::move(members));
    for (Group* group : groups.subspan(1)) share(*group, sched);

    const auto limited = limited_pmus(first);
    first.context.admit(sched, limited.empty() ? nullptr : limited.front());
    list(sched, sharing_key_of(first));
    return sched;
}

SchedGroup* GroupSharing::find_identical(const Group& group, const ManagedPmu* limited_pmu,
                                         std::size_t sharing_key) {
    const auto [first, last] = shareable_.equal_range(sharing_key);
    const auto identical = std::find_if(
        first, last, [&](const SchedGroup& sched) { return may_share(group, limited_pmu, sched); });
    return identical != last ? &*identical : nullptr;
}

// Gives a group that shares with nobody a SchedGroup with its present members.
void GroupSharing::reshape(Group& group, ManagedPmu* limited_pmu) {
    if (!group.sched) link(group, new SchedGroup(group.context, group.leader().attr, on_failure_));
    try {
        if (group.is_live(group.leader())) prepare_members(group);
    } catch (const Refusal& refusal) {
        if (refusal.code() == ESRCH) {
            group.target_ended = true;
        } else {
            group.put_in_error(refusal.what());
        }
    }

    SchedGroup& sched = *group.sched;
    Reconciler::withdraw(sched);
    SchedGroup::Members members;
    for (const auto& member : group.members) {
        member->baselines.detach(Duration::zero());
        if (!group.is_live(*member)) continue;
        members.push_back(member->shared);
        member->baselines.attach(*member->shared, Duration::zero());
    }
    set_members(group, std::move(members));
    group.context.dispatch(sched, limited_pmu);
}

void GroupSharing::detach(Group& group) {
    if (!group.sched) return;
    const Ref<SchedGroup> sched = std::exchange(group.sched, nullptr);
    sched->groups.erase(sched->groups.iterator_to(group));

    const bool others_stay = !sched->groups.empty();
    if (!others_stay) Reconciler::withdraw(*sched);
    const Duration unread = Reconciler::update_totals(*sched);
    for (const auto& member : group.members) {
        member->baselines.detach(unread);
        if (others_stay && !never_shares(member->attr)) member->shared.reset();
    }
    if (others_stay) return;
    unlist(*sched);
    group.context.retire(*sched);
}

void GroupSharing::abandon(Group& group) {
    group.sched->add_gap();
    detach(group);
    drop_shared_events(group);
}

void GroupSharing::list(SchedGroup& sched, std::optional<std::size_t> sharing_key) {
    if (!sharing_key || sched.members().empty()) return;
    sched.sharing_key_ = *sharing_key;
    shareable_.insert(sched);
}

void GroupSharing::unlist(SchedGroup& sched) {
    if (sched.shareable()) shareable_.erase(shareable_.iterator_to(sched));
}

void GroupSharing::fail(SchedGroup& sched, const std::string& reason) {
    std::vector<Group*> groups;
    for (Group& group : sched.groups) groups.push_back(&group);
    for (Group* group : groups) {
        if (!group->is_live(group->leader())) continue;
        group->put_in_error(reason);
        update(*group);
    }
}

}  // namespace perfcore
