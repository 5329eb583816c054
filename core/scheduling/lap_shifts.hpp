#pragma once

// Under `spread` the groups of a queue form a ring, and each runs once in every lap. If every lap began with
// the same group, a periodic workload could keep step with it. So each begins at a random place.
//
// With 16 groups on 4 counters a lap is 4 ticks, and `rotate` would repeat after a cycle of 16. The places
// are drawn for a round of 4 cycles at a time. The first laps of those cycles begin at places that are 4
// apart, in a random order, and so do the second laps, and so on. A burst in every lap or cycle therefore
// meets each group equally often, and one with any other period meets them at random.

#include <cstddef>
#include <random>
#include <vector>

namespace perfcore {

class LapShifts {
public:
    /// How many places further round the ring each group is in the next lap, if `at_once` run in a tick.
    std::size_t next(std::size_t groups, std::size_t at_once, std::minstd_rand& random);
    /// Whether a round has begun since the last call.
    bool take_new_round();

private:
    void draw_round(std::size_t groups, std::size_t at_once, std::minstd_rand& random);

    std::vector<std::size_t> places_;  // of the laps that are left in this round
    std::size_t place_ = 0;
    bool new_round_ = false;
};

}  // namespace perfcore
