#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "core/group.hpp"

namespace perfcore {

/// Keeps each group attached to the right place: its own, or one that it shares with groups like it.
class Placer {
public:
    explicit Placer(Agenda& agenda) : agenda_(agenda) {}

    /// Follows any change to a group's members, their states or the policy. A group that is alone on its
    /// place changes that place, and keeps its position. One that shares leaves the others undisturbed.
    void update(Group& group);
    /// Takes a group off its place. Its members keep their slots if nobody else counts through them.
    void detach(Group& group);

    /// Has the driver check and prepare `member`, which need not be in the group yet. May refuse.
    static std::shared_ptr<Slot> make_slot(const Event& member, const Event* leader);
    /// Makes a slot for the leader and each enabled member that has none. May refuse.
    static void equip(Group& group);

    /// The limited PMUs of a group's members, enabled or not.
    static std::vector<ManagedPmu*> limited_pmus(const Group& group);

private:
    struct Likeness {
        const ManagedPmu* home = nullptr;
        Target target;
        bool pinned = false;
        std::vector<std::tuple<const ManagedPmu*, EventCode, Exclude>> members;

        bool operator<(const Likeness& other) const {
            return std::tie(home, target, pinned, members) <
                   std::tie(other.home, other.target, other.pinned, other.members);
        }
    };
    using SharedPlaces = std::map<Likeness, std::weak_ptr<Place>>;

    static std::optional<Likeness> likeness_of(const Group& group, const ManagedPmu* home);
    bool is_up_to_date(const Group& group, const ManagedPmu* home, bool shareable) const;
    void join(Group& group, std::shared_ptr<Place> place);
    void reshape(Group& group, ManagedPmu* home);
    void unlist(const Place& place);
    void fail(Place& place, const std::string& reason);

    Agenda& agenda_;
    SharedPlaces shared_;
    std::unordered_map<const Place*, SharedPlaces::iterator> listings_;
};

}  // namespace perfcore
