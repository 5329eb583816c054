#pragma once

#include <optional>

#include "core/accounting/sched_group.hpp"
#include "core/common/operations.hpp"
#include "core/hardware/hw_state.hpp"
#include "core/hardware/price.hpp"

namespace perfcore {

/// Turns the counters of seated places into tallies: the one place where narrow counters are widened, poll
/// deadlines are set and late polls are noticed. The caller has checked each price.
class CounterReader {
public:
    CounterReader(OperationQueue& operations, HwState& hw) : operations_(operations), hw_(hw) {}

    /// Of `take` or `begin`. Nothing if the place was read in this sweep.
    void add_reading_price(const SchedGroup& group, Price& price) const;
    /// Takes the baseline that counting starts from. False if the driver failed, and with it the place, or
    /// if the machine has slept.
    bool begin(SchedGroup& group);
    /// Adds what has been counted since the last reading. False as for `begin`.
    bool take(SchedGroup& group);
    /// Whether no time has passed since the last reading, so that it still holds.
    bool is_current(const SchedGroup& group) const;

    bool lacks_alarm(const SchedGroup& group) const;
    void add_alarm_price(const SchedGroup& group, Price& price) const;
    /// Sets the alarms of a place that has just been read.
    void set_alarms(SchedGroup& group);

    /// When the place must next be read: at the latest, at half the shortest time in which one of its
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
