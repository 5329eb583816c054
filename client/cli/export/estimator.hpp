#pragma once

#include <optional>

#include "base/units.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::cli::exporter {

/// Says what each interval adds to the total of one open event.
///
/// The daemon's estimate of a whole count is revised at every reading, and may fall, which Prometheus would
/// take for a reset. So each interval is estimated once and for all. One without a turn on a counter has no
/// estimate of its own, and to take it as zero would bias the total; it gets the rate of the last turns.
class Estimator {
public:
    /// None if there is no telling. Recent turns stand in for a wait of up to `longest_wait`.
    std::optional<double> next(const proto::Count& count, Duration longest_wait);
    /// The same for a cgroup's event, whose time stands still while that is away, and which ends with it.
    std::optional<double> next_of_cgroup(proto::Count count, Duration longest_wait);

private:
    // Each earlier turn weighs half as much, so that a sliver of one cannot set the rate alone.
    double recent_value_ = 0;
    double recent_running_ns_ = 0;
    Duration waited_{};
};

}  // namespace perfcore::cli::exporter
