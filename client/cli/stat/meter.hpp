#pragma once

#include <map>
#include <optional>
#include <vector>

#include "client/cli/counting/counters.hpp"
#include "client/cli/stat/report.hpp"
#include "client/cli/stat/stop_condition.hpp"

namespace perfcore::cli {

/// Turns running counters into tables: one for each interval, or one for the whole time. All times are the
/// daemon's, so that they agree with the counts on an emulated machine's manual clock too.
class Meter {
public:
    /// Starts the clock, and the counters too unless they wait for an exec.
    Meter(Counters& counters, std::optional<Duration> interval, bool enable);

    /// Waits for the write limit to let the counters start, and if that takes long, begins again from then.
    /// Returns the leaders that it gave up on.
    client::Events await_counters(StopCondition& stop_condition);
    /// For a command that cannot be held up: the leaders that the write limit keeps waiting beyond a moment.
    client::Events still_waiting();

    /// The next interval, if it has ended. Throws if the daemon has gone.
    std::optional<Table> next_interval();
    /// For poll(): when to call `next_interval` even if the daemon is silent.
    int timeout_ms() const;

    /// Takes the final reading. With intervals, this gives those still owed and then the partial one.
    std::vector<Table> finish();
    /// After that: the table for the whole time.
    const Table& total() const { return total_; }
    /// After that: the longest that any event was enabled.
    Duration longest_enabled() const { return longest_enabled_; }

private:
    proto::Counts read();
    void retry_while_stale(proto::Counts& reading);
    Table table_until(Duration timestamp, const std::vector<proto::Count>& counts);
    Duration next_tick() const;

    Counters& counters_;
    client::Events leaders_;
    std::optional<Duration> interval_;
    client::Subscription subscription_;
    Duration start_{};
    Duration covered_until_{};
    std::map<proto::Handle, proto::Count> previous_;
    std::map<proto::Handle, proto::Count> at_start_;  // It is empty unless counting began again.
    Duration longest_enabled_{};
    Table total_;
};

}  // namespace perfcore::cli
