#include "core/scheduling/queue.hpp"

#include <algorithm>

namespace perfcore {

void Queue::admit(Place& place) { place.rank = {most_served_, ++turns_}; }

void Queue::set_enabled(Place& place, bool enabled) {
    if (enabled == (place.queue == this)) return;
    if (enabled) {
        place.rank.served = most_served_;  // time spent disabled earns nothing
        places_.insert(place);
    } else {
        places_.erase(places_.iterator_to(place));
    }
    place.queue = enabled ? this : nullptr;
}

void Queue::send_to_tail(Place& place) { rerank(place, most_served_); }

void Queue::credit(Place& place, Duration ran) { rerank(place, place.rank.served + ran); }

void Queue::rerank(Place& place, Duration served) {
    places_.erase(places_.iterator_to(place));
    most_served_ = std::max(most_served_, served);
    place.rank = {served, ++turns_};
    places_.insert(place);
}

// Evenly spaced slices would lock on to a workload with the same period. So about once in as many ticks as
// there are groups, nothing moves, which shifts every slice by one tick. The hold waits for the end of a lap,
// or else groups of mixed sizes would not get it equally often.
std::size_t Queue::spread_step(std::size_t placed) {
    const std::size_t groups = places_.size();
    moved_since_hold_ += placed;
    const bool lap_ends = moved_since_hold_ % groups == 0;
    if (++ticks_since_hold_ < (lap_ends ? groups : 2 * groups)) return placed;
    ticks_since_hold_ = moved_since_hold_ = 0;
    return 0;
}

}  // namespace perfcore
