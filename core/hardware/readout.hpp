#pragma once

#include <optional>

#include "core/accounting/place.hpp"
#include "core/common/agenda.hpp"
#include "core/hardware/price.hpp"
#include "core/hardware/seating.hpp"

namespace perfcore {

/// Turns the counters of seated places into tallies: the one place where narrow counters are widened, poll
/// deadlines are set and late polls are noticed. The caller has checked each price.
class Readout {
public:
    Readout(Agenda& agenda, Seating& seating) : agenda_(agenda), seating_(seating) {}

    /// Of `take` or `begin`. Nothing if the place was read in this sweep.
    void add_reading_price(const Place& place, Price& price) const;
    /// Takes the baseline that counting starts from. False if the driver failed, and with it the place, or
    /// if the machine has slept.
    bool begin(Place& place);
    /// Adds what has been counted since the last reading. False as for `begin`.
    bool take(Place& place);
    /// Whether no time has passed since the last reading, so that it still holds.
    bool is_current(const Place& place) const;

    bool lacks_alarm(const Place& place) const;
    void add_alarm_price(const Place& place, Price& price) const;
    /// Sets the alarms of a place that has just been read.
    void set_alarms(Place& place);

    /// When the place must next be read: at the latest, at half the shortest time in which one of its
    /// counters can wrap.
    std::optional<Time> poll_deadline(const Place& place) const;

private:
    template <typename Use>
    bool read_each(Place& place, Use use);
    void watch_kernel_time(const Place& place, Seat& seat, Duration enabled, Duration elapsed);
    bool lacks_alarm(const Slot& slot) const;

    Agenda& agenda_;
    Seating& seating_;
};

}  // namespace perfcore
