#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/accounting/sched_group.hpp"
#include "core/hardware/plan.hpp"

namespace perfcore {

/// A slot on the hardware. It stays there after its place has stopped counting, until the write that stops it
/// has been paid for.
struct ProgrammedEvent {
    Ref<SharedEvent> shared;
    PmuInstance* instance = nullptr;
    CounterIndex counter = 0;
    std::uint64_t generation = 0;  ///< of the place, when it was started
    bool leads = false;
    bool refused = false;      ///< its start failed, so the counter may hold any event
    std::uint64_t serial = 0;  ///< the order of starting

    Reading last;
    Time read_at{};
    OperationId read_in{};
    Duration standstill{};                  ///< for how long the kernel's times have not moved
    std::optional<std::uint64_t> alarm_at;  ///< the slot's `due_at` that the driver's alarm is set for

    Binding binding() const { return {&shared->event(), counter}; }
};

/// A move of the hardware towards a plan.
struct Step {
    std::vector<SchedGroup*> displaced;  ///< running places, which are read and stop counting first
    std::vector<const ProgrammedEvent*> stops;
    std::vector<ProgrammedEvent> starts;

    bool empty() const { return displaced.empty() && stops.empty() && starts.empty(); }
};

/// The applied placement: which slots the hardware is counting, whether or not anyone still wants them.
class HwState {
public:
    /// `main` is the instance of a limited PMU, which is given each change whole. Without one, every
    /// instance is of an unlimited PMU.
    HwState(OperationQueue& operations, PmuInstance* main) : operations_(operations), main_(main) {}

    bool empty() const { return programmed_.empty(); }
    std::ptrdiff_t events_on_main() const;
    ProgrammedEvent& at(const SharedEvent& shared) { return programmed_.at(&shared); }
    const ProgrammedEvent* find(const SharedEvent& shared) const;

    /// The seats that a place needs on `cpu`.
    std::vector<ProgrammedEvent> needed_by(const PlannedGroup& planned, std::optional<Cpu> cpu) const;
    /// Whether the hardware has this seat already.
    bool has(const ProgrammedEvent& wanted) const;
    /// The stops and starts after which the hardware has these seats and no others.
    Step difference(std::vector<ProgrammedEvent> wanted) const;

    /// After the driver has reloaded counters, no earlier reading can serve as a baseline, and the time until
    /// the next one counts as waiting.
    void forget_readings() {
        for (auto& [shared, programmed] : programmed_)
            programmed.read_in = programmed.shared->accounted_in = {};
    }

    /// After a suspend no register holds an event any more.
    void forget_registers();

    struct Charge {
        PmuInstance* instance = nullptr;
        Writes writes;
    };
    /// The most that each instance can be written to by `apply`.
    std::vector<Charge> cost(const Step& step) const;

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
