// How a stage chooses its next step, and prices it. Nothing here touches the hardware.

#include <algorithm>
#include <array>

#include "core/hardware/stage.hpp"

namespace perfcore {
namespace {

bool takes_counter_of(const Seat& next, const Seat& old, const PmuInstance* limited) {
    return old.instance == limited && next.instance == limited && old.counter == next.counter;
}

}  // namespace

Step Stage::whole_step() const {
    std::vector<Seat> wanted;
    for (const Placed& placed : plan_) {
        std::ranges::move(seating_.seats_for(placed, cpu_), std::back_inserter(wanted));
    }
    Step step = seating_.difference(std::move(wanted));
    step.displaced = displaced_by(step);
    return step;
}

Place& Stage::planned_place_of(const Seat& seat) const {
    return *std::ranges::find_if(plan_, [&](const Placed& placed) {
                return placed.place->has(*seat.slot);
            })->place;
}

// Plans can be replaced faster than their parts are paid for. If the head of the plan always went first, a
// pinned group that comes and goes would take every write, and some counters would never change hands. So
// the head takes turns with the first flexible newcomer, and with the one that relieves the most served.
const Seat& Stage::next_start(const Step& whole) const {
    const auto flexible = std::ranges::find_if(
        whole.starts, [&](const Seat& seat) { return !planned_place_of(seat).pinned(); });
    const std::array claims{&whole.starts.front(), flexible != whole.starts.end() ? &*flexible : nullptr,
                            successor_of_most_served(whole)};
    const Seat* const next = claims.at(parts_started_ % claims.size());
    return next != nullptr ? *next : whole.starts.front();
}

const Seat* Stage::successor_of_most_served(const Step& whole) const {
    const Seat* next = nullptr;
    const Place* most_served = nullptr;
    for (const Place* leaving : whole.displaced) {
        if (leaving->pinned() || (most_served != nullptr && leaving->rank < most_served->rank)) continue;
        const auto successor = std::ranges::find_if(whole.starts, [&](const Seat& seat) {
            return std::ranges::any_of(leaving->lineup(), [&](const auto& slot) {
                return takes_counter_of(seat, *seating_.find(*slot), instance_);
            });
        });
        if (successor == whole.starts.end()) continue;
        most_served = leaving;
        next = &*successor;
    }
    return next;
}

// For a step that is too large for any window: one place that it would start, with whatever holds that
// place's counters. If that is too large as well, the smallest thing that clears its way.
Step Stage::part_of(const Step& whole) const {
    Step part;
    Place* newcomer = nullptr;
    if (whole.starts.empty()) {
        part.stops = whole.stops;
    } else {
        newcomer = &planned_place_of(next_start(whole));
        std::ranges::copy_if(whole.starts, std::back_inserter(part.starts),
                             [&](const Seat& seat) { return newcomer->has(*seat.slot); });
        std::ranges::copy_if(whole.stops, std::back_inserter(part.stops), [&](const Seat* old) {
            return std::ranges::any_of(part.starts, [&](const Seat& seat) {
                return old->slot == seat.slot || takes_counter_of(seat, *old, instance_);
            });
        });
        // After a reload has taken counters away, those that are over must be given up first.
        if (part.stops.size() < whole.stops.size() && overfills(part)) part.stops = whole.stops;
    }
    part.displaced = displaced_by(part);
    if (price_of(part).payable()) return part;

    if (!part.displaced.empty()) {
        const Step reading{.displaced = {part.displaced.front()}};
        if (price_of(reading).payable()) return reading;
        refuse_unpayable(*part.displaced.front());
    } else if (!part.stops.empty()) {
        return {.stops = {part.stops.front()}};
    } else {
        refuse_unpayable(*newcomer);
    }
    return {};
}

bool Stage::overfills(const Step& step) const {
    if (pmu_ == nullptr || !pmu_->counters()) return false;
    const auto starts = std::ranges::count(step.starts, instance_, &Seat::instance);
    const auto stops = std::ranges::count(step.stops, instance_, &Seat::instance);
    return seating_.seats_on_main() + starts - stops > std::ptrdiff_t{*pmu_->counters()};
}

std::vector<Place*> Stage::displaced_by(const Step& step) const {
    std::vector<Place*> displaced;
    std::ranges::copy_if(running_, std::back_inserter(displaced), [&](const Place* place) {
        return std::ranges::any_of(step.stops, [&](const Seat* seat) { return place->has(*seat->slot); });
    });
    return displaced;
}

Price Stage::price_of(const Step& step) const {
    Price price;
    for (const Place* place : step.displaced) readout_.add_reading_price(*place, price);
    for (const auto& [instance, writes] : seating_.cost(step)) price.add(*instance, writes);
    for (const Seat& seat : step.starts) {
        price.add_headroom(*seat.instance, seat.instance->read_cost());
        if (seat.slot->cue != nullptr) price.add_headroom(*seat.instance, seat.instance->alarm_cost());
    }

    // The reserve: a step leaves enough to handle one overflow.
    if (instance_ != nullptr && !plan_.empty()) price.add_headroom(*instance_, instance_->overflow_cost());
    const auto samples = [](const Placed& placed) {
        return std::ranges::any_of(placed.place->lineup(),
                                   [](const auto& slot) { return slot->cue != nullptr; });
    };
    if (instance_ != nullptr && std::ranges::any_of(plan_, samples)) {
        price.add_headroom(*instance_, instance_->alarm_cost());
    }
    return price;
}

}  // namespace perfcore
