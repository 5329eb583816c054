#pragma once

// A Count is what a client reads of one event: its state, why it is not running, and its totals with those
// of its children. It is a copy, and stays true of the moment of the read. A count that never ran has no
// estimate, and is never shown as zero.

#include <string>

#include "core/accounting/totals.hpp"

namespace perfcore {

struct Event;

struct Count {
    enum class State { off, inactive, active, error };

    Time read_at{};
    State state = State::off;
    std::string reason;  ///< why it is not running, when there is more to say than `state`
    bool stale = false;  ///< the write limit allowed no new reading

    Totals total;               ///< up to the last reading
    Duration enabled_so_far{};  ///< more than the total's, if that reading is stale
    Totals total_at_reset;
    CounterShape shape;

    Estimate since(const Totals& earlier) const { return estimate(earlier, total, shape); }
    Estimate since_reset() const {
        Totals so_far = total;
        so_far.enabled = enabled_so_far;
        return estimate(total_at_reset, so_far, shape);
    }
};

/// Of an event and of its children. Only within an operation.
void take_readings(const Event& event);
/// Whether its group has been given counters, and waits for the writes that start it.
bool is_pending(const Event& event);
/// Takes those readings, if this operation has not.
Count count_of(const Event& event, Time read_at);

}  // namespace perfcore
