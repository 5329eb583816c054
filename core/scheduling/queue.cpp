#include "core/scheduling/queue.hpp"

#include <algorithm>

namespace perfcore {

void Queue::admit(SchedGroup& group) { group.rank_ = {most_served_, ++turns_}; }

void Queue::set_enabled(SchedGroup& group, bool enabled) {
    if (enabled == (group.queue_ == this)) return;
    if (enabled) {
        group.rank_.served = most_served_;  // time spent disabled earns nothing
        groups_.insert(group);
    } else {
        groups_.erase(groups_.iterator_to(group));
    }
    group.queue_ = enabled ? this : nullptr;
}

void Queue::send_to_tail(SchedGroup& group) { rerank(group, most_served_); }

void Queue::credit(SchedGroup& group, Duration ran) { rerank(group, group.rank_.served + ran); }

void Queue::rerank(SchedGroup& group, Duration served) {
    groups_.erase(groups_.iterator_to(group));
    most_served_ = std::max(most_served_, served);
    group.rank_ = {served, ++turns_};
    groups_.insert(group);
}

// Evenly spaced slices would lock on to a workload with the same period. So about once in as many ticks as
// there are groups, nothing moves, which shifts every slice by one tick. The hold waits for the end of a lap,
// or else groups of mixed sizes would not get it equally often.
std::size_t Queue::spread_step(std::size_t planned) {
    const std::size_t groups = groups_.size();
    moved_since_hold_ += planned;
    const bool lap_ends = moved_since_hold_ % groups == 0;
    if (++ticks_since_hold_ < (lap_ends ? groups : 2 * groups)) return planned;
    ticks_since_hold_ = moved_since_hold_ = 0;
    return 0;
}

}  // namespace perfcore
