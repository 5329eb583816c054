#pragma once

// A Group is a client's leader and its siblings, which run together or not at all. It owns its Events, and
// is itself never scheduled: it is attached to a SchedGroup, which has a member for each of its live ones.

#include <algorithm>
#include <list>
#include <memory>

#include <boost/container/small_vector.hpp>

#include "core/accounting/sched_group.hpp"
#include "core/scheduling/event.hpp"

namespace perfcore {

class Context;

struct Group : GroupLink {
    explicit Group(Context& owner) : context(owner) {}
    Group(const Group&) = delete;
    Group& operator=(const Group&) = delete;
    ~Group() {
        if (sched) sched->groups.erase(sched->groups.iterator_to(*this));
    }

    Event& leader() const { return *members.front(); }
    /// Whether a member's enabled time is passing.
    bool is_live(const Event& member) const {
        return !target_ended && leader().state == Event::Switch::on && member.state == Event::Switch::on;
    }

    void put_in_error(std::string reason) const {
        leader().state = Event::Switch::error;
        leader().error = std::make_unique<std::string>(std::move(reason));
    }

    /// Whether it counts on a CPU that is offline. Uncore events need none.
    bool lacks_its_cpu(const Machine& machine) const {
        const auto& [task, cpu, cgroup] = leader().attr.target;
        const auto is_uncore = [](const auto& member) { return member->pmu.info().uncore; };
        return !task && !machine.is_online(*cpu) && !std::ranges::all_of(members, is_uncore);
    }
    /// Whether the policy of some member's PMU needs the group pinned in the kernel, though it is flexible
    /// here.
    bool needs_pinning_below() const {
        const auto restrains = [](const auto& member) { return member->pmu.restrains_kernel(); };
        return !leader().attr.pinned && std::ranges::any_of(members, restrains);
    }

    Context& context;
    std::list<Group>::iterator in_context;
    boost::container::small_vector<std::unique_ptr<Event>, 1> members;  ///< leader first
    bool target_ended = false;  ///< Its task has exited, or its cgroup has been removed.

    Ref<SchedGroup> sched;
};

}  // namespace perfcore
