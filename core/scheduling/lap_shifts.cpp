#include "core/scheduling/lap_shifts.hpp"

#include <algorithm>
#include <utility>

namespace perfcore {

std::size_t LapShifts::next(std::size_t groups, std::size_t at_once, std::minstd_rand& random) {
    if (places_.empty()) draw_round(groups, at_once, random);
    const std::size_t earlier = std::exchange(place_, places_.back()) % groups;
    places_.pop_back();
    return (place_ + groups - earlier) % groups;
}

bool LapShifts::take_new_round() { return std::exchange(new_round_, false); }

// A cycle has one tick for each group, and so `at_once` laps. The shuffle is our own, since the library's
// differs between systems.
void LapShifts::draw_round(std::size_t groups, std::size_t at_once, std::minstd_rand& random) {
    constexpr std::size_t most_cycles = 16;
    const std::size_t cycles = std::min((groups + at_once - 1) / at_once, most_cycles);
    places_.resize(cycles * at_once);
    for (std::size_t lap = 0; lap < at_once; ++lap) {
        const std::size_t first = random() % groups;
        const auto place_in = [&](std::size_t cycle) -> std::size_t& {
            return places_[(cycle * at_once) + lap];
        };
        for (std::size_t cycle = 0; cycle < cycles; ++cycle) {
            place_in(cycle) = (first + (cycle * groups / cycles)) % groups;
            std::swap(place_in(cycle), place_in(random() % (cycle + 1)));
        }
    }
    new_round_ = true;
}

}  // namespace perfcore
