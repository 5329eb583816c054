#include "core/scheduling/queue.hpp"

#include <algorithm>

namespace perfcore {

void Queue::admit(SchedGroup& group) { group.rank_ = {most_served_, ++turns_}; }

void Queue::set_enabled(SchedGroup& group, bool enabled) {
    if (enabled && group.queue_ != this) {
        group.rank_.served = most_served_;  // time spent disabled earns nothing
        group.handicap_ = {};
        groups_.insert(group);
    } else if (!enabled && group.queue_ == this) {
        groups_.erase(groups_.iterator_to(group));
    }
    group.queue_ = enabled ? this : nullptr;
    if (enabled && misfits && group.rank_ <= misfits->up_to) misfits.reset();
}

void Queue::send_to_tail(SchedGroup& group) {
    group.handicap_ = {};
    rerank(group, {most_served_, ++turns_});
}

bool Queue::send_to_next_lap(std::span<SchedGroup* const> groups, std::minstd_rand& random) {
    constexpr std::uint64_t lap = std::uint64_t{1} << 32;
    const std::size_t ring = groups_.size();
    for (SchedGroup* group : groups) {
        if (group->rank_.turn / lap == turns_ / lap) {
            turns_ = ((turns_ / lap + 1) * lap) + ring;
            next_place_ = shifts_.next(ring, groups.size(), random);
        }
        group->handicap_ = {};
        rerank(*group, {most_served_, (turns_ / lap * lap) + (next_place_++ % ring)});
    }
    return shifts_.take_new_round();
}

void Queue::credit(SchedGroup& group, Duration ran) { rerank(group, {group.rank_.served + ran, ++turns_}); }

void Queue::handicap(SchedGroup& group, Duration handicap) {
    using Handicap = decltype(group.handicap_);
    const Handicap earlier = std::exchange(
        group.handicap_, std::chrono::duration_cast<Handicap>(std::min<Duration>(handicap, Handicap::max())));
    credit(group, Duration{group.handicap_} - earlier);
}

void Queue::rerank(SchedGroup& group, Rank rank) {
    groups_.erase(groups_.iterator_to(group));
    most_served_ = std::max(most_served_, rank.served);
    group.rank_ = rank;
    groups_.insert(groups_.end(), group);  // It mostly goes there, and to walk the tree would miss the cache.
}

}  // namespace perfcore
