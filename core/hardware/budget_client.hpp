#pragma once

// A reconciler's dealings with the write budget. It needs writes for three things, and each has a reservation
// of its own, so that they take turns with each other just as they do with other reconcilers:
//
// - steps towards the plan,
// - each running group's readings and alarms, and
// - clearing an overflow.
//
// A sampler pays for its own overflows. Its alarm is set only when the budget can pay for the overflow as
// well, and those writes are then held. So the counters, which may all freeze at an overflow, never wait for
// them.

#include <functional>
#include <map>

#include "core/accounting/sched_group.hpp"
#include "core/hardware/price.hpp"

namespace perfcore {

class BudgetClient {
public:
    /// `instance` is the limited PMU's, if there is one. After a `may_` has said no, `wake` is called when it
    /// is time to ask again.
    BudgetClient(Clock& clock, PmuInstance* instance, std::function<void()> wake);

    bool may_step(const Price& price, Time not_before = Time::min());
    void needs_no_step() { steps_.cancel(); }
    /// Puts off the next displacement, so that rotation spends the budget evenly.
    void note_step(Writes spent);
    Time paced_until() const { return paced_until_; }
    /// For how long the last step put it off.
    Duration pace() const { return pace_; }
    /// For a new policy, which the pace of an old limit must not hold up.
    void forget_pace() {
        paced_until_ = Time::min();
        pace_ = {};
    }

    void add_reader(const SchedGroup& group) { readers_.try_emplace(&group, clock_.now(), wake_); }
    void remove_reader(const SchedGroup& group) { readers_.erase(&group); }
    bool may_read(const SchedGroup& group, const Price& price);

    bool may_clear_overflow();
    /// Holds the writes for one overflow, or gives them back.
    void expect_overflow(bool expected);

private:
    bool grant(const Price& price, Reservation& reservation);
    bool retry_at(Time time, Reservation& reservation);

    Clock& clock_;
    PmuInstance* instance_;
    std::function<void()> wake_;
    Reservation steps_;
    Reservation overflows_;
    std::map<const SchedGroup*, Reservation> readers_;
    Time paced_until_ = Time::min();
    Duration pace_{};
    Time retry_due_{};
    Timer retry_;
};

}  // namespace perfcore
