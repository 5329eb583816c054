#include "backends/host/takeover.hpp"

#include <unordered_map>
#include <unordered_set>

namespace perfcore::host {

class HostSaver {
public:
    HostSaver(std::span<const PmuEvent* const> events, LentDescriptors& lent) : lent_(lent) {
        for (const PmuEvent* event : events) numbers_.emplace(event, numbers_.size());
    }

    void add(const PmuEvent& event) {
        if (const auto* const member = dynamic_cast<const HostEvent*>(&event)) {
            if (groups_.insert(member->group().get()).second) add(*member->group());
        } else {
            saved.one_group_events.push_back(
                {numbers_.at(&event), dynamic_cast<const OneGroupEvent&>(event).save()});
        }
    }

    void add(Pmu& pmu, Cpu cpu) {
        const auto* const instance = dynamic_cast<const OneGroupInstance*>(&pmu.instance(cpu));
        if (instance == nullptr || instance->owners_.empty()) return;
        SavedHost::OneGroup& group = saved.one_groups.emplace_back(SavedHost::OneGroup{pmu.info().name, cpu});
        for (auto owner = instance->owners_.begin(); const auto& event : instance->group_)
            group.members.push_back({number_of(*owner++), event->save(lent_)});
    }

    SavedHost saved;

private:
    std::optional<std::size_t> number_of(const PmuEvent* owner) const {
        return owner != nullptr ? std::optional(numbers_.at(owner)) : std::nullopt;
    }

    /// For what several groups share.
    std::optional<std::size_t> add_once(const auto& shared, auto& list) {
        if (!shared) return std::nullopt;
        const auto [entry, is_new] = positions_.try_emplace(shared.get(), list.size());
        if (is_new) list.push_back(shared->save(lent_));
        return entry->second;
    }

    void add(const KernelGroup& group) {
        SavedHost::Group& added = saved.groups.emplace_back(
            SavedHost::Group{.timeline = add_once(group.timeline_, saved.timelines),
                             .cgroup_witness = add_once(group.cgroups_, saved.cgroup_witnesses),
                             .pool = add_once(group.pool_, saved.pools),
                             .armed = group.armed_,
                             .disbanded = group.disbanded_,
                             .in_step_at = group.in_step_at_});
        for (const KernelGroup::Member& member : group.members_) {
            added.members.push_back({number_of(member.owner),
                                     member.event ? std::optional(member.event->save(lent_)) : std::nullopt,
                                     static_cast<const KernelGroup::MemberState&>(member)});
        }
    }

    LentDescriptors& lent_;
    std::unordered_map<const PmuEvent*, std::size_t> numbers_;
    std::unordered_map<const void*, std::size_t> positions_;
    std::unordered_set<const KernelGroup*> groups_;
};

/// Events that are opened later share no timeline and no pool with these, which costs only descriptors.
class HostRestorer {
public:
    HostRestorer(const SavedHost& saved, std::size_t count, System system, ReceivedDescriptors& received)
        : events(count),
          system_(system),
          received_(received),
          timelines_(make_each<HostTimeline>(saved.timelines)),
          witnesses_(make_each<CgroupsOnCpu>(saved.cgroup_witnesses)),
          pools_(make_each<ReadPool>(saved.pools)) {}

    void add(const SavedHost::Group& saved) {
        const auto find = [](const auto& list, std::optional<std::size_t> position) {
            return position ? list.at(*position) : nullptr;
        };
        const auto group = std::make_shared<KernelGroup>(system_, find(timelines_, saved.timeline));
        group->cgroups_ = find(witnesses_, saved.cgroup_witness);
        group->pool_ = find(pools_, saved.pool);
        group->armed_ = saved.armed;
        group->disbanded_ = saved.disbanded;
        group->in_step_at_ = saved.in_step_at;
        if (group->timeline_) group->timeline_->follow(group);
        for (const SavedHost::Member& each : saved.members) {
            KernelGroup::Member& member =
                group->members_.emplace_back(KernelGroup::Member{each.state, event_of(each)});
            if (!each.owner) continue;
            auto owner = std::make_unique<HostEvent>(group, member);
            member.owner = owner.get();
            events.at(*each.owner) = std::move(owner);
        }
    }

    void add(const SavedHost::OneGroup& saved, OneGroupInstance& instance) {
        for (const SavedHost::Member& each : saved.members) {
            instance.group_.push_back(event_of(each));
            instance.owners_.push_back(each.owner ? dynamic_cast<OneGroupEvent*>(events.at(*each.owner).get())
                                                  : nullptr);
        }
    }

    std::vector<std::unique_ptr<PmuEvent>> events;

private:
    template <typename T>
    std::vector<std::shared_ptr<T>> make_each(const auto& list) {
        std::vector<std::shared_ptr<T>> all;
        for (const auto& saved : list) all.push_back(std::make_shared<T>(system_, saved, received_));
        return all;
    }

    std::unique_ptr<KernelEvent> event_of(const SavedHost::Member& member) {
        return member.event ? std::make_unique<KernelEvent>(system_, *member.event, received_) : nullptr;
    }

    System system_;
    ReceivedDescriptors& received_;
    std::vector<std::shared_ptr<HostTimeline>> timelines_;
    std::vector<std::shared_ptr<CgroupsOnCpu>> witnesses_;
    std::vector<std::shared_ptr<ReadPool>> pools_;
};

SavedHost save(std::span<const PmuEvent* const> events, std::span<Pmu* const> pmus, LentDescriptors& lent) {
    HostSaver saver(events, lent);
    for (const PmuEvent* event : events) saver.add(*event);
    for (Pmu* pmu : pmus) {
        for (const Cpu cpu : pmu->info().cpus) saver.add(*pmu, cpu);
    }
    return std::move(saver.saved);
}

std::vector<std::unique_ptr<PmuEvent>> restore(const SavedHost& saved, std::size_t events, System system,
                                               const FindInstance& find_instance,
                                               ReceivedDescriptors& received) {
    HostRestorer restorer(saved, events, system, received);
    for (const SavedHost::Group& group : saved.groups) restorer.add(group);
    for (const auto& [owner, event] : saved.one_group_events)
        restorer.events.at(owner) = std::make_unique<OneGroupEvent>(event);
    for (const SavedHost::OneGroup& group : saved.one_groups) {
        if (auto* const instance = dynamic_cast<OneGroupInstance*>(find_instance(group.pmu, group.cpu)))
            restorer.add(group, *instance);
    }
    return std::move(restorer.events);
}

}  // namespace perfcore::host
