#pragma once

// What `perfcore top` counts when it is not told: a few metrics or events, on counters that nobody else
// wants.

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/counting/selection.hpp"
#include "client/metrics/catalog.hpp"

namespace perfcore::cli::top {

struct Defaults {
    std::vector<Selected> selection;
    std::string refusal;  ///< why some were left out, if the daemon does not let this user count them
};

/// At most half of any PMU's counters. Of an uncore PMU whose counters the kernel hands out, only what memory
/// bandwidth takes.
Defaults select_modestly(client::Client& client, const metrics::Catalog& catalog);
/// The defaults for cgroups, which take no counter.
std::vector<Selected> select_software_events(client::Client& client);

/// Decides when the default events of one PMU may be on its counters.
class Courtesy {
public:
    /// How long there must be room before they return, so that they stay out of a series of short runs.
    static constexpr std::chrono::seconds pause{3};

    explicit Courtesy(std::vector<std::string> events) : events_(std::move(events)) {}

    bool counting() const { return counting_; }
    void update(const proto::PmuStatus& pmu, Time now);

private:
    bool has_room(const proto::PmuStatus& pmu) const;

    std::vector<std::string> events_;
    bool counting_ = false;
    std::optional<Time> crowded_at_;
};

}  // namespace perfcore::cli::top
