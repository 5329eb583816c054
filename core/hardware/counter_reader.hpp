#pragma once

// Turns the counters of programmed groups into totals. Only this code widens narrow counters, sets poll
// deadlines, and notices a late poll, a frozen counter or a device that somebody else has written to.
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
    /// Checks the group's registers as a reading does, and adds nothing. Only by its `look_deadline`.
    void look(SchedGroup& group);

    /// A change could overwrite the traces of a disturbance or a freeze, so this looks for them first. Both
    /// return why the device cannot be trusted, if it cannot, and have then reported that to the monitor.
    std::optional<std::string> before_change(std::span<SchedGroup* const> running);
    std::optional<std::string> after_change();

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
    /// When its counters must next be seen for a CounterWatch, if that costs no writes.
    Time look_deadline(const SchedGroup& group) const;

private:
    enum class Purpose { baseline, reading, look };
    struct Sighting {
        ProgrammedEvent* programmed = nullptr;
        Reading reading;
        std::optional<Time> frozen_since;
    };
    using Sightings = boost::container::small_vector<Sighting, 8>;

    bool sight(SchedGroup& group, Sightings& sightings, Purpose purpose);
    template <typename Use>
    bool read_each(SchedGroup& group, Purpose purpose, Use use);
    template <typename Check>
    std::optional<std::string> check_each_instance(Check check);
    void add_stretch(const SchedGroup& group, const Sighting& sighting, Duration elapsed, Time until);
    void watch_kernel_time(const SchedGroup& group, ProgrammedEvent& programmed, Duration enabled,
                           Duration elapsed);
    bool lacks_alarm(const SharedEvent& shared) const;

    OperationQueue& operations_;
    HwState& hw_;
    ControlWatch controls_;
    OperationId controls_checked_in_{};
};

}  // namespace perfcore
