#pragma once

#include <string>
#include <vector>

#include "core/scheduling/group.hpp"

namespace perfcore {

/// Keeps each group attached to the right place: its own, or one that it shares with groups like it.
class Placer {
public:
    explicit Placer(const Machine& machine) : machine_(machine) {}

    /// Follows any change to a group's members, their states or the policy. A group that is alone on its
    /// place changes that place, and keeps its position. One that shares leaves the others undisturbed.
    void update(Group& group);
    /// Takes a group off its place. Its members keep their slots if nobody else counts through them.
    void detach(Group& group);

    /// Has the driver check and prepare `member`, which need not be in the group yet. May refuse.
    static Ref<Slot> make_slot(const Event& member, const Event* leader);
    /// The driver then prepares each member anew before it next counts. Only for a group that is not
    /// counting.
    static void drop_slots(Group& group);
    /// Makes a slot for the leader and each enabled member that has none. May refuse.
    static void equip(Group& group);

    /// The limited PMUs of a group's members, enabled or not.
    static std::vector<ManagedPmu*> limited_pmus(const Group& group);

private:
    Place* find_alike(const Group& group, const ManagedPmu* home, std::size_t likeness);
    void reshape(Group& group, ManagedPmu* home);
    void unlist(Place& place);
    void fail(Place& place, const std::string& reason);

    const Machine& machine_;
    Place::FailureHandler on_failure_ = [this](Place& place, const std::string& reason) {
        fail(place, reason);
    };
    PlaceTree<&Place::in_shared, &Place::likeness> shared_;
};

}  // namespace perfcore
