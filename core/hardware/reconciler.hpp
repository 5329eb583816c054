#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/common/operations.hpp"
#include "core/hardware/counter_reader.hpp"
#include "core/hardware/hw_state.hpp"
#include "core/hardware/plan.hpp"

namespace perfcore {

/// Brings the hardware to the latest plan, as fast as the write limit allows, and keeps its counters read.
///
/// A place runs, and is given counts and running time, only while all of its slots are seated. A plan that
/// cannot be paid for waits, and a later plan replaces it. Nothing that is asked of a stage ever waits.
class Reconciler {
public:
    /// `pmu` and `instance` are the limited PMU's, or null for the stage of a single unlimited place.
    Reconciler(OperationQueue& operations, ManagedPmu* pmu, PmuInstance* instance);
    Reconciler(const Reconciler&) = delete;
    Reconciler& operator=(const Reconciler&) = delete;
    ~Reconciler();

    /// `cpu` chooses the instance of each slot's PMU.
    void adopt(Plan plan, std::optional<Cpu> cpu);
    /// Takes a reading if it can, stops the counting of a place, and takes it off the plan of whichever stage
    /// has it. The hardware is left alone until the next `adopt`.
    static void withdraw(SchedGroup& group);
    void withdraw_all(const ContextTime& context);
    /// Brings the tallies of any place up to now. Returns how far short they fall, if a reading could not be
    /// had.
    static Duration update(SchedGroup& group);

    /// After a suspend, which may have wiped the registers: gives up what they had counted since the last
    /// reading, flags that, and programs them afresh.
    void resume();

    /// Reads a running place. False if that costs writes which cannot be paid now; it is then owed a reading.
    bool read(SchedGroup& group);
    /// A slot of a running place has a new `due_at`.
    void request_alarm(SchedGroup& group);

    const Plan& plan() const { return plan_; }
    const std::vector<SchedGroup*>& running() const { return running_; }
    std::optional<CounterIndex> counter_of(const SharedEvent& shared) const;
    /// Whether nothing is planned and the hardware has caught up.
    bool idle() const { return plan_.empty() && hw_.empty(); }
    /// Whether the plan is waiting for the write limit.
    bool deferred() const { return deferred_; }
    /// No running place is displaced before this time, so that rotation spends the budget evenly.
    Time paced_until() const { return paced_until_; }
    /// For a new policy, which the pace of an old limit must not hold up.
    void forget_pace() { paced_until_ = Time::min(); }

    /// Called just before a place stops running.
    std::function<void(SchedGroup&)> on_stop;

private:
    void forget(SchedGroup& group);
    void settle();
    std::optional<Time> advance();
    std::optional<Time> start_programmed_groups();
    std::optional<Time> serve_owed(bool plan_waits);
    void perform(Step step);

    Step whole_step() const;
    Step part_of(const Step& whole) const;
    bool overfills(const Step& step) const;
    const ProgrammedEvent& next_start(const Step& whole) const;
    const ProgrammedEvent* successor_of_most_served(const Step& whole) const;
    SchedGroup& planned_group_of(const ProgrammedEvent& programmed) const;
    std::vector<SchedGroup*> displaced_by(const Step& step) const;
    Price price_of(const Step& step) const;
    void refuse_unpayable(SchedGroup& group) const;

    void start(SchedGroup& group);
    void stop(SchedGroup& group);
    void owe(SchedGroup& group);
    void owe_old_readings();
    bool has_had_its_turn(const SchedGroup& group, bool plan_waits) const;
    void note_overflow();
    std::optional<Time> serve_overflow();
    void poll();
    void arm_poll();

    OperationQueue& operations_;
    ManagedPmu* pmu_;
    PmuInstance* instance_;
    HwState hw_;
    CounterReader reader_;

    Plan plan_;
    std::optional<Cpu> cpu_;
    bool awaits_plan_ = false;
    bool deferred_ = false;
    bool overflow_pending_ = false;
    bool overflow_served_ = false;  // since the last step
    unsigned parts_started_ = 0;    // of steps that were too large to take whole
    Time paced_until_ = Time::min();

    std::vector<SchedGroup*> running_;
    std::vector<SchedGroup*> owed_;    // a reading or an alarm, oldest debt first
    std::vector<SchedGroup*> served_;  // with writes, since the last step

    DeferredWork settle_soon_;
    Timer settle_later_;
    Timer poll_;
};

}  // namespace perfcore
