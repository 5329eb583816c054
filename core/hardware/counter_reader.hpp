#pragma once

// Turns the counters of programmed groups into totals. Only this code widens narrow counters, sets poll
// deadlines and notices a late poll.
//
// An event is read after it starts and before it stops, and only the difference counts. So no driver has to
// zero a counter, and no count of one event is ever credited to another. The caller must have been granted
// each price.

#include <optional>

#include "core/accounting/sched_group.hpp"
#include "core/common/operations.hpp"
#include "core/hardware/hw_state.hpp"
#include "core/hardware/price.hpp"

namespace perfcore {

class CounterReader {
public:
    CounterReader(OperationQueue& operations, HwState& hw) : operations_(operations), hw_(hw) {}

    /// Of `take` or `begin`. Nothing if the group was read in this operation.
    void add_reading_price(const SchedGroup& group, Price& price) const;
    /// Takes the baseline that counting starts from. False if the driver failed, and with it the group, or
    /// if the machine has slept.
    bool begin(SchedGroup& group);
    /// Adds what has been counted since the last reading. False as for `begin`.
    bool take(SchedGroup& group);
    /// Whether no time has passed since the last reading, so that it still holds.
    bool is_current(const SchedGroup& group) const;

    /// What has been counted since the last reading is lost if a group must stop with no write left to read
    /// it. So where readings cost writes, one that is four windows old is renewed whenever the budget is
    /// being spent.
    bool has_old_reading(const SchedGroup& group) const;

    bool lacks_alarm(const SchedGroup& group) const;
    void add_alarm_price(const SchedGroup& group, Price& price) const;
    /// Sets the alarms of a group that has just been read. False if it needed none.
    bool set_alarms(SchedGroup& group);

    /// When the group must next be read: at the latest, at half the shortest time in which one of its
    /// counters can wrap.
    std::optional<Time> poll_deadline(const SchedGroup& group) const;

private:
    template <typename Use>
    bool read_each(SchedGroup& group, Use use);
    void watch_kernel_time(const SchedGroup& group, ProgrammedEvent& programmed, Duration enabled,
                           Duration elapsed);
    bool lacks_alarm(const SharedEvent& shared) const;

    OperationQueue& operations_;
    HwState& hw_;
};

}  // namespace perfcore
