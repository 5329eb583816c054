#pragma once

// The pinned or the flexible groups of one context on one limited PMU, head first. Only enabled groups are
// held, so a walk never meets the others. A disabled group keeps its rank, and with it the position that it
// would have in Linux's queue.

#include <cstdint>

#include "core/accounting/sched_group.hpp"

namespace perfcore {

class Queue {
public:
    using Groups = GroupTree<&SchedGroup::in_queue_, &SchedGroup::rank_>;

    /// Gives a new group the last rank, whether or not it is enabled.
    void admit(SchedGroup& group);
    void set_enabled(SchedGroup& group, bool enabled);

    void send_to_tail(SchedGroup& group);
    /// Moves a group behind those that have had less time on the counters.
    void credit(SchedGroup& group, Duration ran);

    /// How many of the `planned` groups at the head go to the tail at this tick of `spread`.
    std::size_t spread_step(std::size_t planned);

    Groups& groups() { return groups_; }
    const Groups& groups() const { return groups_; }

private:
    void rerank(SchedGroup& group, Duration served);

    Groups groups_;
    Duration most_served_{};
    std::uint64_t turns_ = 0;
    std::size_t ticks_since_hold_ = 0;
    std::size_t moved_since_hold_ = 0;
};

struct Queues {
    Queue pinned;
    Queue flexible;
};

}  // namespace perfcore
