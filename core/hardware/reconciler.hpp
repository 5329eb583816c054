#pragma once

// A reconciler brings one set of counters to the latest plan, as fast as the write limit allows, and keeps
// those counters read. A plan that cannot be paid for waits, and a later plan replaces it, so no caller ever
// waits.
//
// A group runs, and is given counts and running time, only while all of its members are programmed and have a
// first reading. It is read before it stops. If that reading cannot be paid for, the stretch since the last
// one counts as waiting, so that a count and its running time always belong together.

#include <functional>
#include <optional>
#include <vector>

#include "core/hardware/budget_client.hpp"
#include "core/hardware/step_chooser.hpp"

namespace perfcore {

class Reconciler {
public:
    /// `pmu` and `instance` are the limited PMU's. They are null for a group of unlimited PMUs, which has a
    /// reconciler to itself.
    Reconciler(OperationQueue& operations, ManagedPmu* pmu, PmuInstance* instance);
    Reconciler(const Reconciler&) = delete;
    Reconciler& operator=(const Reconciler&) = delete;
    ~Reconciler();

    /// `cpu` chooses the instance of each member's PMU.
    void adopt(Plan plan, std::optional<Cpu> cpu);
    /// Takes a reading if it can, ends the group's counting, and takes it off the plan of whichever
    /// reconciler has it. The hardware is left alone until the next `adopt`.
    static void withdraw(SchedGroup& group);
    void withdraw_all(const ContextTime& context);
    /// The registers of one instance, or after a suspend of all, can no longer be trusted. This gives up what
    /// they had counted since the last reading, flags that, and programs afresh whatever is still planned.
    void forget_registers(const PmuInstance* only);
    /// Has every event stopped, before those of the next plan are started.
    void restart_all();
    void policy_changed();

    /// Brings the totals of any group up to now. Returns how far short they fall, if no reading could be paid
    /// for.
    static Duration update_totals(SchedGroup& group);
    /// A member's sample period has a new end.
    static void request_alarm(SchedGroup& group);

    // After a takeover the kernel still counts what it did before. These say so, ahead of the first plan.

    void restore(ProgrammedEvent programmed);
    /// Has a group go on from its members' last readings, if they have all been restored.
    void resume(SchedGroup& group);

    const HwState& hardware() const { return hw_; }
    const Plan& plan() const { return plan_; }
    const std::vector<SchedGroup*>& running() const { return running_; }
    std::optional<CounterIndex> counter_of(const SharedEvent& shared) const;
    /// Whether nothing is planned and the hardware has caught up.
    bool idle() const { return plan_.empty() && hw_.empty(); }
    /// Whether the plan is waiting for the write limit.
    bool deferred() const { return deferred_; }
    const BudgetClient& budget() const { return budget_; }

    /// Called just before a group stops running.
    std::function<void(SchedGroup&)> on_stop;

private:
    void gather_starts();
    void settle();
    bool take_next_step();
    bool start_programmed_groups(bool just_paid);
    bool perform(Step step);
    void fail_plan(const std::string& reason);

    void start(SchedGroup& group);
    void stop(SchedGroup& group);
    void forget(SchedGroup& group);

    bool read(SchedGroup& group);
    void read_later(SchedGroup& group);
    void serve_readers();
    void note_overflow();
    void clear_overflow();
    void poll();
    void arm_poll();

    OperationQueue& operations_;
    ManagedPmu* pmu_;
    PmuInstance* instance_;
    HwState hw_;
    CounterReader reader_;
    BudgetClient budget_;

    Plan plan_;
    std::optional<Cpu> cpu_;
    bool awaits_plan_ = false;  // A group was withdrawn, so the plan is out of date.
    bool deferred_ = false;
    bool overflow_pending_ = false;
    unsigned parts_started_ = 0;
    Time deferred_since_{};
    Time gather_until_ = Time::min();

    std::vector<SchedGroup*> running_;
    std::vector<SchedGroup*> to_read_;  // These are running, and wait for a reading or an alarm.

    DeferredWork settle_soon_;
    Timer poll_;
};

}  // namespace perfcore
