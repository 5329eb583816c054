#pragma once

#include <cstddef>
#include <unordered_map>
#include <vector>

#include "backends/host/kernel_event.hpp"

namespace perfcore::host {

/// Learns which events of one PMU can be on its counters together. The kernel tells nobody how many it has or
/// which events may use which, but its drivers refuse a group that could never run. So the events are opened
/// as one group, which is never enabled.
class TrialGroups {
public:
    explicit TrialGroups(System system) : system_(system) {}

    /// Also true if the kernel would not say. Events that are pinned then fail rather than be multiplexed.
    bool fit_together(std::vector<EventSpec> events);

private:
    System system_;
    std::unordered_map<std::size_t, bool> verdicts_;  // by a hash of the events, since every plan asks again
};

}  // namespace perfcore::host
