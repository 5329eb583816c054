#pragma once

#include <list>
#include <memory>
#include <vector>

#include "core/event.hpp"
#include "core/place.hpp"

namespace perfcore {

/// Events that run together or not at all.
struct Group {
    explicit Group(Context& owner) : context(owner) {}

    Event& leader() const { return *members.front(); }
    /// Whether a member's enabled time is passing.
    bool is_live(const Event& member) const {
        return !task_ended && leader().state == Event::Switch::on && member.state == Event::Switch::on;
    }

    Context& context;
    std::list<Group>::iterator in_context;
    std::vector<std::unique_ptr<Event>> members;  ///< leader first
    bool task_ended = false;

    std::shared_ptr<Place> place;
    std::list<Group*>::iterator in_place;
};

}  // namespace perfcore
