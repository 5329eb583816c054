#include "core/scheduling/sharing_key.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

namespace perfcore {

bool never_shares(const EventAttr& attr) {
    return attr.exclusive || attr.inherit || attr.enable_on_exec || attr.sample_period != 0;
}

std::optional<std::size_t> sharing_key_of(const Group& group) {
    if (!group.is_live(group.leader())) return std::nullopt;
    std::size_t hash = 0;
    const auto mix = [&]<typename T>(T part) {
        constexpr std::size_t large_odd = 0x9e37'79b9'7f4a'7c15;
        hash = std::rotl((hash ^ std::hash<T>{}(part)) * large_odd, 29);
    };
    mix(&group.context);
    mix(group.leader().attr.target.cpu);
    mix(group.leader().attr.target.cgroup.get());
    for (const auto& member : group.members) {
        if (!member->pmu.policy.share || never_shares(member->attr)) return std::nullopt;
        if (!group.is_live(*member)) continue;
        mix(&member->pmu);
        mix(member->attr.filter_text());
        for (const std::uint64_t word : member->attr.code.config) mix(word);
    }
    return hash;
}

// A SchedGroup keeps no copy of what it counts. The attached members of any of its groups say so, even if
// that group's update is still to come.
bool may_share(const Group& group, const ManagedPmu* limited_pmu, const SchedGroup& sched) {
    const Group& other = sched.groups.front();
    const EventAttr& leader = group.leader().attr;
    if (sched.limited_pmu() != limited_pmu || sched.pinned() != leader.pinned ||
        other.leader().attr.target != leader.target)
        return false;
    if (sched.members().front()->pinned_below() != group.needs_pinning_below()) return false;

    auto wanted =
        group.members | std::views::filter([&](const auto& member) { return group.is_live(*member); });
    auto counted =
        other.members | std::views::filter([](const auto& member) { return member->baselines.attached(); });
    return std::ranges::equal(wanted, counted, [](const auto& a, const auto& b) {
        return &a->pmu == &b->pmu && a->attr.code == b->attr.code && a->attr.exclude == b->attr.exclude &&
               a->attr.filter_text() == b->attr.filter_text();
    });
}

}  // namespace perfcore
