#pragma once

// Keeps each client's Group attached to the right SchedGroup: one of its own, or one that it shares with
// identical Groups. Whatever a client does to its Group, the others that share go on counting undisturbed.

#include <span>
#include <string>
#include <vector>

#include "core/scheduling/group.hpp"

namespace perfcore {

class GroupSharing {
public:
    explicit GroupSharing(const Machine& machine) : machine_(machine) {}

    /// Follows any change to a group's members, their states or the policy. A group that has its SchedGroup
    /// to itself changes that one, and keeps its position in the queue.
    void update(Group& group);
    /// Takes a group off its SchedGroup. Its members keep their shared events if nobody else counts through
    /// them.
    void detach(Group& group);
    /// The same, for a group whose events the kernel has dropped. It is flagged, and gets new ones when it is
    /// next updated. All such groups must leave before any comes back, or it would share a dead SchedGroup.
    void abandon(Group& group);
    /// Gives one new SchedGroup to new groups that shared one in another daemon. The caller attaches their
    /// baselines, and dispatches it.
    SchedGroup& restore(std::span<Group* const> groups);

    /// Has the driver check and prepare `member`, which need not be in the group yet. May refuse.
    static Ref<SharedEvent> make_shared_event(const Event& member, const Event* leader);
    /// The driver then prepares each member anew before it next counts. Only for a group that is not
    /// counting.
    static void drop_shared_events(Group& group);
    /// Makes a shared event for the leader and each enabled member that has none. May refuse.
    static void prepare_members(Group& group);

    /// The limited PMUs of a group's members, enabled or not.
    static std::vector<ManagedPmu*> limited_pmus(const Group& group);

private:
    SchedGroup* find_identical(const Group& group, const ManagedPmu* limited_pmu, std::size_t sharing_key);
    void reshape(Group& group, ManagedPmu* limited_pmu);
    void list(SchedGroup& sched, std::optional<std::size_t> sharing_key);
    void unlist(SchedGroup& sched);
    void fail(SchedGroup& sched, const std::string& reason);

    const Machine& machine_;
    SchedGroup::FailureHandler on_failure_ = [this](SchedGroup& sched, const std::string& reason) {
        fail(sched, reason);
    };
    GroupTree<&SchedGroup::in_shareable_, &SchedGroup::sharing_key_> shareable_;
};

}  // namespace perfcore
