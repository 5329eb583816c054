#pragma once

#include <cstdint>

#include "core/accounting/place.hpp"

namespace perfcore {

/// The pinned or the flexible places of one context on one limited PMU, head first.
///
/// Only enabled places are held, so a walk never meets the others. A disabled place keeps its rank, and with
/// it the position that it would have in Linux's queue.
class Queue {
public:
    using Places = PlaceTree<&Place::in_queue, &Place::rank>;

    /// Gives a new place the last rank, whether or not it is enabled.
    void admit(Place& place);
    void set_enabled(Place& place, bool enabled);

    void send_to_tail(Place& place);
    /// Moves a place behind those that have had less time on the counters.
    void credit(Place& place, Duration ran);

    /// How many of the `placed` groups at the head go to the tail at this tick of `spread`.
    std::size_t spread_step(std::size_t placed);

    Places& places() { return places_; }
    const Places& places() const { return places_; }

private:
    void rerank(Place& place, Duration served);

    Places places_;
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
