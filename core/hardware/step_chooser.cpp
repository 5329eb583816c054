#include "core/hardware/step_chooser.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace perfcore {
namespace {

bool takes_counter_of(const ProgrammedEvent& next, const ProgrammedEvent& old, const PmuInstance* limited) {
    return old.instance == limited && next.instance == limited && old.counter == next.counter;
}

}  // namespace

Step StepChooser::whole_step() const {
    Step step = hw.difference(plan, cpu);
    step.displaced = displaced_by(step);
    return step;
}

SchedGroup& StepChooser::planned_group_of(const ProgrammedEvent& programmed) const {
    return *std::ranges::find_if(plan, [&](const PlannedGroup& planned) {
                return planned.group->has(*programmed.shared);
            })->group;
}

// Plans can be replaced faster than their parts are paid for. If the head of the plan always went first, a
// pinned group that comes and goes would take every write, and some counters would never change hands. So
// the head takes turns with the first flexible newcomer, and with the one that relieves the most served.
const ProgrammedEvent& StepChooser::next_start(const Step& whole, unsigned turn) const {
    const auto flexible = std::ranges::find_if(whole.starts, [&](const ProgrammedEvent& programmed) {
        return !planned_group_of(programmed).pinned();
    });
    const std::array claims{&whole.starts.front(), flexible != whole.starts.end() ? &*flexible : nullptr,
                            successor_of_most_served(whole)};
    const ProgrammedEvent* const next = claims.at(turn % claims.size());
    return next != nullptr ? *next : whole.starts.front();
}

const ProgrammedEvent* StepChooser::successor_of_most_served(const Step& whole) const {
    const ProgrammedEvent* next = nullptr;
    const SchedGroup* most_served = nullptr;
    for (const SchedGroup* leaving : whole.displaced) {
        if (leaving->pinned() || (most_served != nullptr && leaving->rank() < most_served->rank())) continue;
        const auto successor = std::ranges::find_if(whole.starts, [&](const ProgrammedEvent& programmed) {
            return std::ranges::any_of(leaving->members(), [&](const auto& shared) {
                return takes_counter_of(programmed, *hw.find(*shared), instance);
            });
        });
        if (successor == whole.starts.end()) continue;
        most_served = leaving;
        next = &*successor;
    }
    return next;
}

Step StepChooser::part_of(const Step& whole, unsigned turn) const {
    Step part;
    SchedGroup* newcomer = nullptr;
    if (whole.starts.empty()) {
        part.stops = whole.stops;
    } else {
        newcomer = &planned_group_of(next_start(whole, turn));
        std::ranges::copy_if(
            whole.starts, std::back_inserter(part.starts),
            [&](const ProgrammedEvent& programmed) { return newcomer->has(*programmed.shared); });
        std::ranges::copy_if(whole.stops, std::back_inserter(part.stops), [&](const ProgrammedEvent* old) {
            return std::ranges::any_of(part.starts, [&](const ProgrammedEvent& programmed) {
                return old->shared == programmed.shared || takes_counter_of(programmed, *old, instance);
            });
        });
        // After a reload has taken counters away, those that are over must be given up first.
        const bool restarts_too_many =
            pmu != nullptr && pmu->info().restarts_all() && !price_of(part).payable();
        if (overfills(part) || restarts_too_many) part.stops = whole.stops;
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

// Events can also exclude each other while on different counters, as when they need different values in a
// filter.
bool StepChooser::overfills(const Step& step) const {
    if (pmu == nullptr || !pmu->counters()) return false;
    std::vector<Candidate> together;
    for (const Binding binding : hw.on_main_after(step)) together.push_back({binding.event, binding.counter});
    return together.size() > *pmu->counters() || (pmu->info().counters && !pmu->driver.fit(together));
}

std::vector<SchedGroup*> StepChooser::displaced_by(const Step& step) const {
    std::vector<SchedGroup*> displaced;
    std::ranges::copy_if(running, std::back_inserter(displaced), [&](const SchedGroup* group) {
        return std::ranges::any_of(
            step.stops, [&](const ProgrammedEvent* programmed) { return group->has(*programmed->shared); });
    });
    return displaced;
}

Price StepChooser::price_of(const Step& step) const {
    Price price;
    for (const SchedGroup* group : step.displaced) reader.add_reading_price(*group, price);
    hw.add_price(step, price);
    for (const ProgrammedEvent& programmed : step.starts) {
        price.add_headroom(*programmed.instance, programmed.instance->read_cost());
        if (programmed.shared->trigger != nullptr)
            price.add_headroom(*programmed.instance, programmed.instance->alarm_cost());
    }

    // A counter can also overflow by itself, so a step leaves enough to clear that.
    if (instance != nullptr && !plan.empty()) price.add_headroom(*instance, instance->overflow_cost());
    return price;
}

void refuse_unpayable(SchedGroup& group) {
    group.fail(
        fmt::format("Starting or reading this group takes more writes at once than the write limit of {} "
                    "allows; make the group smaller or raise write_limit.",
                    group.limited_pmu() != nullptr ? group.limited_pmu()->name() : "its PMU"));
}

}  // namespace perfcore
