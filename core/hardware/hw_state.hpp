#pragma once

// What is programmed on one set of counters, whether or not anyone still wants it. This is the only code
// that asks a driver to start or stop an event, and it asks only for the difference from what is there. An
// event is always stopped before it starts again.

#include <list>
#include <optional>
#include <vector>

#include "core/accounting/sched_group.hpp"
#include "core/hardware/plan.hpp"
#include "core/hardware/price.hpp"
#include "core/hardware/register_watch.hpp"

namespace perfcore {

class HwState;

/// An event on a counter. It stays there after its group has stopped counting, until the write that stops it
/// has been paid for.
struct ProgrammedEvent {
    Ref<SharedEvent> shared;
    PmuInstance* instance = nullptr;
    CounterIndex counter = 0;
    std::uint64_t generation = 0;  ///< of the group, when it was started
    bool leads = false;
    bool refused = false;  ///< its start failed, so the counter may hold any event

    const HwState* owner = nullptr;
    /// The same event on another CPU, which its task has left while the write limit kept it from being
    /// stopped.
    ProgrammedEvent* elsewhere = nullptr;
    mutable std::uint64_t kept_in = 0;  ///< the serial of the last `difference` that wanted it

    Reading last;
    Time read_at{};
    OperationId read_in{};
    Ref<CounterWatch> watch;  ///< from its first reading on, if it has registers
    Duration standstill{};    ///< for how long the kernel's times have not moved
    /// The shared event's `due_at` that the driver's alarm is set for.
    std::optional<std::uint64_t> alarm_at;

    Binding binding() const { return {&shared->event(), counter}; }
    bool has_registers() const { return shared->pmu().info().has_registers; }
    /// Whether it is in the registers of that instance, or of any if it is null.
    bool is_in(const PmuInstance* only) const { return only != nullptr ? instance == only : has_registers(); }
};

/// A move of the hardware towards a plan.
struct Step {
    std::vector<SchedGroup*> displaced;         ///< running groups, which are read and stop counting first
    std::vector<const ProgrammedEvent*> stops;  ///< in the order in which they were started
    std::vector<ProgrammedEvent> starts;

    bool empty() const { return displaced.empty() && stops.empty() && starts.empty(); }
};

class HwState {
public:
    /// `main` is the instance of a limited PMU, which is given each change whole. Without one, every
    /// instance is of an unlimited PMU.
    HwState(OperationQueue& operations, PmuInstance* main) : operations_(operations), main_(main) {}
    HwState(const HwState&) = delete;
    HwState& operator=(const HwState&) = delete;
    ~HwState();

    bool empty() const { return programmed_.empty(); }
    const std::list<ProgrammedEvent>& all() const { return programmed_; }
    /// Records an event as started, and calls no driver.
    void add(ProgrammedEvent started);
    std::vector<Binding> on_main_after(const Step& step) const;
    bool has_alarm() const;
    ProgrammedEvent& at(const SharedEvent& shared) const { return *find(shared); }
    ProgrammedEvent* find(const SharedEvent& shared) const {
        ProgrammedEvent* programmed = shared.programmed;
        while (programmed != nullptr && programmed->owner != this) programmed = programmed->elsewhere;
        return programmed;
    }

    /// Whether the hardware has all that a group needs on `cpu`.
    bool has(const PlannedGroup& planned, std::optional<Cpu> cpu) const;
    /// The stops and starts after which the hardware has the events of this plan and no others.
    Step difference(const Plan& plan, std::optional<Cpu> cpu) const;

    /// After the driver has reloaded counters, no earlier reading can serve as a baseline, and the time until
    /// the next one counts as waiting.
    void forget_readings() {
        for (ProgrammedEvent& programmed : programmed_)
            programmed.read_in = programmed.shared->accounted_in = {};
    }

    /// Every event must be stopped and started before it counts again.
    void distrust_all() {
        for (ProgrammedEvent& programmed : programmed_) programmed.refused = true;
    }

    /// No register of that instance, or of any if it is null, holds an event any more.
    void forget_registers(const PmuInstance* only);
    /// The events that have been started in registers.
    using Bindings = boost::container::small_vector<Binding, 8>;
    boost::container::small_vector<std::pair<PmuInstance*, Bindings>, 1> in_registers() const;

    /// Adds the most that `apply` can write to each instance.
    void add_price(const Step& step, Price& price) const;

    /// Calls the drivers. If one refuses, the step is recorded all the same, so that whatever it may have
    /// started is stopped later, and the first refusal's sentence is returned.
    std::optional<std::string> apply(Step step);

private:
    // A group can span PMUs. In this order its leader starts last, which on the host starts the group at
    // once.
    enum class CallOrder { stops, siblings, main, leaders };
    struct Call {
        CallOrder order{};
        PmuInstance* instance = nullptr;
        Change change;
    };
    using Calls = boost::container::small_vector<Call, 1>;
    /// Where one member of a planned group is to be.
    struct Wanted {
        PmuInstance* instance = nullptr;
        CounterIndex counter = 0;
        const ProgrammedEvent* already_there = nullptr;
    };

    Wanted wanted(const PlannedGroup& planned, std::size_t member, std::optional<Cpu> cpu) const;
    Calls calls_for(const Step& step) const;
    template <typename Condition>
    void erase_if(Condition condition);

    OperationQueue& operations_;
    PmuInstance* main_;
    std::list<ProgrammedEvent> programmed_;  // in the order of starting
};

}  // namespace perfcore
