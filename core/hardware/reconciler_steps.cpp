// How a stage chooses its next step, and prices it. Nothing here touches the hardware.

#include <algorithm>
#include <array>

#include "core/hardware/reconciler.hpp"

namespace perfcore {
namespace {

bool takes_counter_of(const ProgrammedEvent& next, const ProgrammedEvent& old, const PmuInstance* limited) {
    return old.instance == limited && next.instance == limited && old.counter == next.counter;
}

}  // namespace

Step Reconciler::whole_step() const {
    std::vector<ProgrammedEvent> wanted;
    for (const PlannedGroup& planned : plan_) {
        std::ranges::move(hw_.needed_by(planned, cpu_), std::back_inserter(wanted));
    }
    Step step = hw_.difference(std::move(wanted));
    step.displaced = displaced_by(step);
    return step;
}

SchedGroup& Reconciler::planned_group_of(const ProgrammedEvent& programmed) const {
    return *std::ranges::find_if(plan_, [&](const PlannedGroup& planned) {
                return planned.group->has(*programmed.shared);
            })->group;
}

// Plans can be replaced faster than their parts are paid for. If the head of the plan always went first, a
// pinned group that comes and goes would take every write, and some counters would never change hands. So
// the head takes turns with the first flexible newcomer, and with the one that relieves the most served.
const ProgrammedEvent& Reconciler::next_start(const Step& whole) const {
    const auto flexible = std::ranges::find_if(whole.starts, [&](const ProgrammedEvent& programmed) {
        return !planned_group_of(programmed).pinned();
    });
    const std::array claims{&whole.starts.front(), flexible != whole.starts.end() ? &*flexible : nullptr,
                            successor_of_most_served(whole)};
    const ProgrammedEvent* const next = claims.at(parts_started_ % claims.size());
    return next != nullptr ? *next : whole.starts.front();
}

const ProgrammedEvent* Reconciler::successor_of_most_served(const Step& whole) const {
    const ProgrammedEvent* next = nullptr;
    const SchedGroup* most_served = nullptr;
    for (const SchedGroup* leaving : whole.displaced) {
        if (leaving->pinned() || (most_served != nullptr && leaving->rank < most_served->rank)) continue;
        const auto successor = std::ranges::find_if(whole.starts, [&](const ProgrammedEvent& programmed) {
            return std::ranges::any_of(leaving->members(), [&](const auto& shared) {
                return takes_counter_of(programmed, *hw_.find(*shared), instance_);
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
Step Reconciler::part_of(const Step& whole) const {
    Step part;
    SchedGroup* newcomer = nullptr;
    if (whole.starts.empty()) {
        part.stops = whole.stops;
    } else {
        newcomer = &planned_group_of(next_start(whole));
        std::ranges::copy_if(
            whole.starts, std::back_inserter(part.starts),
            [&](const ProgrammedEvent& programmed) { return newcomer->has(*programmed.shared); });
        std::ranges::copy_if(whole.stops, std::back_inserter(part.stops), [&](const ProgrammedEvent* old) {
            return std::ranges::any_of(part.starts, [&](const ProgrammedEvent& programmed) {
                return old->shared == programmed.shared || takes_counter_of(programmed, *old, instance_);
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

bool Reconciler::overfills(const Step& step) const {
    if (pmu_ == nullptr || !pmu_->counters()) return false;
    const auto starts = std::ranges::count(step.starts, instance_, &ProgrammedEvent::instance);
    const auto stops = std::ranges::count(step.stops, instance_, &ProgrammedEvent::instance);
    return hw_.events_on_main() + starts - stops > std::ptrdiff_t{*pmu_->counters()};
}

std::vector<SchedGroup*> Reconciler::displaced_by(const Step& step) const {
    std::vector<SchedGroup*> displaced;
    std::ranges::copy_if(running_, std::back_inserter(displaced), [&](const SchedGroup* group) {
        return std::ranges::any_of(
            step.stops, [&](const ProgrammedEvent* programmed) { return group->has(*programmed->shared); });
    });
    return displaced;
}

Price Reconciler::price_of(const Step& step) const {
    Price price;
    for (const SchedGroup* group : step.displaced) reader_.add_reading_price(*group, price);
    for (const auto& [instance, writes] : hw_.cost(step)) price.add(*instance, writes);
    for (const ProgrammedEvent& programmed : step.starts) {
        price.add_headroom(*programmed.instance, programmed.instance->read_cost());
        if (programmed.shared->trigger != nullptr)
            price.add_headroom(*programmed.instance, programmed.instance->alarm_cost());
    }

    // The reserve: a step leaves enough to handle one overflow.
    if (instance_ != nullptr && !plan_.empty()) price.add_headroom(*instance_, instance_->overflow_cost());
    const auto samples = [](const PlannedGroup& planned) {
        return std::ranges::any_of(planned.group->members(),
                                   [](const auto& shared) { return shared->trigger != nullptr; });
    };
    if (instance_ != nullptr && std::ranges::any_of(plan_, samples)) {
        price.add_headroom(*instance_, instance_->alarm_cost());
    }
    return price;
}

}  // namespace perfcore
