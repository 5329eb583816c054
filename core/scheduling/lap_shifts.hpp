#pragma once

// Under `spread` the groups of a queue form a ring, and each runs once in every lap. If every lap began with
// the same group, a periodic workload could keep step with it. So each begins at a random place.
//
// The places are drawn a round at a time, and a round lasts about as many of `rotate`'s cycles as a lap has
// ticks. Those laps of a round that are one cycle apart begin at evenly spaced places, in a random order. A
// workload with the period of a lap or of a cycle is then divided exactly, and any other at random.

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
