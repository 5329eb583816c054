#pragma once

// The pinned or the flexible groups of one context on one limited PMU, head first. Only enabled groups are
// held, so a walk never meets the others. A disabled group keeps its rank, and with it the position that it
// would have in Linux's queue.

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/accounting/sched_group.hpp"
#include "core/scheduling/lap_shifts.hpp"

namespace perfcore {

/// With multiplexing off: no waiting group up to a rank fits beside some planned ones. While those all stay,
/// the planner need not try any of them again.
struct Misfits {
    /// Tells a group from all others, and from itself with other members.
    using Lineup = std::pair<std::uint64_t, std::size_t>;

    Rank up_to;
    std::optional<Cpu> cpu;
    std::vector<Lineup> beside;  ///< sorted
};

class Queue {
public:
    using Groups = GroupTree<&SchedGroup::in_queue_, &SchedGroup::rank_>;

    /// Gives a new group the last rank, whether or not it is enabled.
    void admit(SchedGroup& group);
    void set_enabled(SchedGroup& group, bool enabled);

    void send_to_tail(SchedGroup& group);
    /// For `spread`: moves each of the groups that have run, head first, to its place in the next lap.
    /// Returns whether that began a round of LapShifts.
    bool send_to_next_lap(std::span<SchedGroup* const> groups, std::minstd_rand& random);
    /// Moves a group behind those that have had less time on the counters.
    void credit(SchedGroup& group, Duration ran);
    /// Ranks a group as if it had had this much more, in place of its earlier handicap.
    void handicap(SchedGroup& group, Duration handicap);

    /// The planner sets this. It is cleared when one of those groups changes, or the policy does.
    std::unique_ptr<const Misfits> misfits;

    Groups& groups() { return groups_; }
    const Groups& groups() const { return groups_; }

private:
    void rerank(SchedGroup& group, Rank rank);

    Groups groups_;
    Duration most_served_{};
    std::uint64_t turns_ = 0;  // The upper half numbers the last lap.
    LapShifts shifts_;
    std::size_t next_place_ = 0;  // in the last lap
};

struct Queues {
    Queue pinned;
    Queue flexible;
};

}  // namespace perfcore
