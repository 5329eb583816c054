#pragma once

// Who holds the counters of one PMU instance and who waits for them, for `status`. It is a copy, and its
// lists are cut short so that a client with many events cannot make it expensive.

#include <optional>
#include <string>
#include <vector>

#include "core/scheduling/event.hpp"

namespace perfcore {

class Scheduler;

struct Occupancy {
    static constexpr std::size_t most_waiting = 64;
    static constexpr std::size_t most_openers = 8;

    struct Entry {
        Target target;
        bool pinned = false;
        std::optional<CounterIndex> counter;
        std::string reason;
        std::size_t sharers = 0;
        std::vector<Opener> openers;  ///< the first few sharers'
    };

    std::vector<Entry> running;
    std::vector<Entry> waiting;  ///< the first few, next in turn first
    std::size_t waiting_groups = 0;
};

/// With `only_uid`, the sharers and openers are that user's alone, and an entry may have none.
Occupancy occupancy_of(const ManagedPmu& pmu, const Scheduler& scheduler, std::optional<unsigned> only_uid);

}  // namespace perfcore
