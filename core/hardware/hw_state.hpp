#pragma once

// What is programmed on one set of counters, whether or not anyone still wants it. This is the only code
// that asks a driver to start or stop an event, and it asks only for the difference from what is there. An
// event is always stopped before it starts again.

#include <map>
#include <optional>
#include <vector>

#include "core/accounting/sched_group.hpp"
#include "core/hardware/plan.hpp"
#include "core/hardware/register_watch.hpp"

namespace perfcore {

/// An event on a counter. It stays there after its group has stopped counting, until the write that stops it
/// has been paid for.
struct ProgrammedEvent {
    Ref<SharedEvent> shared;
    PmuInstance* instance = nullptr;
    CounterIndex counter = 0;
    std::uint64_t generation = 0;  ///< of the group, when it was started
    bool leads = false;
    bool refused = false;      ///< its start failed, so the counter may hold any event
    std::uint64_t serial = 0;  ///< the order of starting

    Reading last;
    Time read_at{};
    OperationId read_in{};
    Ref<CounterWatch> watch;  ///< from its first reading on, if it has registers
    Duration standstill{};  ///< for how long the kernel's times have not moved
    /// The shared event's `due_at` that the driver's alarm is set for.
    std::optional<std::uint64_t> alarm_at;

    Binding binding() const { return {&shared->event(), counter}; }
    bool has_registers() const { return shared->pmu().info().has_registers; }
    /// Whether it is in the registers of that instance, or of any if it is null.
    bool is_in(const PmuInstance* only) const { return only != nullptr ? instance == only : has_registers(); }
};

/// A move of the hardware towards a plan.
struct Step {
    std::vector<SchedGroup*> displaced;  ///< running groups, which are read and stop counting first
    std::vector<const ProgrammedEvent*> stops;
    std::vector<ProgrammedEvent> starts;

    bool empty() const { return displaced.empty() && stops.empty() && starts.empty(); }
};

class HwState {
public:
    /// `main` is the instance of a limited PMU, which is given each change whole. Without one, every
    /// instance is of an unlimited PMU.
    HwState(OperationQueue& operations, PmuInstance* main) : operations_(operations), main_(main) {}

    bool empty() const { return programmed_.empty(); }
    std::ptrdiff_t events_on_main() const;
    bool has_alarm() const;
    ProgrammedEvent& at(const SharedEvent& shared) { return programmed_.at(&shared); }
    const ProgrammedEvent* find(const SharedEvent& shared) const;

    /// What a group needs to have programmed on `cpu`.
    std::vector<ProgrammedEvent> needed_by(const PlannedGroup& planned, std::optional<Cpu> cpu) const;
    /// Whether the hardware has this already.
    bool has(const ProgrammedEvent& wanted) const;
    /// The stops and starts after which the hardware has these events and no others.
    Step difference(std::vector<ProgrammedEvent> wanted) const;

    /// After the driver has reloaded counters, no earlier reading can serve as a baseline, and the time until
    /// the next one counts as waiting.
    void forget_readings() {
        for (auto& [shared, programmed] : programmed_)
            programmed.read_in = programmed.shared->accounted_in = {};
    }

    /// Every event must be stopped and started before it counts again.
    void distrust_all() {
        for (auto& [shared, programmed] : programmed_) programmed.refused = true;
    }

    /// No register of that instance, or of any if it is null, holds an event any more.
    void forget_registers(const PmuInstance* only);
    /// The events that have been started in registers.
    std::map<PmuInstance*, std::vector<Binding>> in_registers() const;

    /// The most that each instance can be written to by `apply`.
    std::vector<std::pair<PmuInstance*, Writes>> cost(const Step& step) const;

    /// Calls the drivers. If one refuses, the step is recorded all the same, so that whatever it may have
    /// started is stopped later, and the first refusal's sentence is returned.
    std::optional<std::string> apply(Step step);

private:
    struct Call {
        PmuInstance* instance = nullptr;
        Change change;
    };
    std::vector<Call> calls_for(const Step& step) const;

    OperationQueue& operations_;
    PmuInstance* main_;
    std::map<const SharedEvent*, ProgrammedEvent> programmed_;
};

}  // namespace perfcore
