#pragma once

#include <string>
#include <vector>

#include "core/scheduling/group.hpp"

namespace perfcore {

/// Keeps each group attached to the right place: its own, or one that it shares with groups like it.
class GroupSharing {
public:
    explicit GroupSharing(const Machine& machine) : machine_(machine) {}

    /// Follows any change to a group's members, their states or the policy. A group that is alone on its
    /// place changes that place, and keeps its position. One that shares leaves the others undisturbed.
    void update(Group& group);
    /// Takes a group off its place. Its members keep their slots if nobody else counts through them.
    void detach(Group& group);

    /// Has the driver check and prepare `member`, which need not be in the group yet. May refuse.
    static Ref<SharedEvent> make_shared_event(const Event& member, const Event* leader);
    /// The driver then prepares each member anew before it next counts. Only for a group that is not
    /// counting.
    static void drop_shared_events(Group& group);
    /// Makes a slot for the leader and each enabled member that has none. May refuse.
    static void prepare_members(Group& group);

    /// The limited PMUs of a group's members, enabled or not.
    static std::vector<ManagedPmu*> limited_pmus(const Group& group);

private:
    SchedGroup* find_identical(const Group& group, const ManagedPmu* limited_pmu, std::size_t sharing_key);
    void reshape(Group& group, ManagedPmu* limited_pmu);
    void unlist(SchedGroup& sched);
    void fail(SchedGroup& sched, const std::string& reason);

    const Machine& machine_;
    SchedGroup::FailureHandler on_failure_ = [this](SchedGroup& sched, const std::string& reason) {
        fail(sched, reason);
    };
    GroupTree<&SchedGroup::in_shared, &SchedGroup::sharing_key> shareable_;
};

}  // namespace perfcore
