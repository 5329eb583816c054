#pragma once

#include <map>
#include <optional>
#include <vector>

#include "client/cli/counting/counters.hpp"
#include "client/cli/stat/report.hpp"

namespace perfcore::cli {

/// Turns running counters into tables: one for each interval, or one for the whole time. All times are the
/// daemon's, so that they agree with the counts on an emulated machine's manual clock too.
class Meter {
public:
    /// Starts the clock, and the counters too unless they wait for an exec.
    Meter(Counters& counters, std::optional<Duration> interval, bool enable);

    /// The next interval, if it has ended. Throws if the daemon has gone.
    std::optional<Table> next_interval();
    /// For poll(): when to call `next_interval` even if the daemon is silent.
    int timeout_ms() const;

    /// Takes the final reading. With intervals, this gives those still owed and then the partial one.
    std::vector<Table> finish();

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
};

}  // namespace perfcore::cli
