#pragma once

// Chooses a reconciler's next step, and prices it. The step is the whole difference between the hardware and
// the plan, if one window of the write limit can pay for that. Otherwise it is a part: one group that is to
// start, with whatever holds its counters, or else the smallest thing that clears its way. Nothing here
// touches the hardware, and a chooser lives only for one choice.

#include <optional>
#include <vector>

#include "core/hardware/counter_reader.hpp"
#include "core/hardware/hw_state.hpp"

namespace perfcore {

struct StepChooser {
    const Plan& plan;
    std::optional<Cpu> cpu;
    const std::vector<SchedGroup*>& running;
    const HwState& hw;
    const CounterReader& reader;
    const ManagedPmu* pmu;  ///< the limited one, if there is one
    PmuInstance* instance;

    Step whole_step() const;
    /// For a step that is too large for any window. `turn` counts the parts that have started a group. The
    /// part is empty if it has failed a group that can never be paid for.
    Step part_of(const Step& whole, unsigned turn) const;
    Price price_of(const Step& step) const;

private:
    const ProgrammedEvent& next_start(const Step& whole, unsigned turn) const;
    const ProgrammedEvent* successor_of_most_served(const Step& whole) const;
    bool overfills(const Step& step) const;
    SchedGroup& planned_group_of(const ProgrammedEvent& programmed) const;
    std::vector<SchedGroup*> displaced_by(const Step& step) const;
};

/// Puts a group in error that takes more writes at once than the limit allows.
void refuse_unpayable(SchedGroup& group);

}  // namespace perfcore
