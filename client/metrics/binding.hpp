#pragma once

// Finds where a daemon can count a metric.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/metrics/catalog.hpp"
#include "perfcore/client.hpp"

namespace perfcore::metrics {

using Matches = std::vector<proto::Match>;

/// A metric on one PMU and socket, or under `Combine::total` on the whole machine.
struct Instance {
    std::shared_ptr<const Definition> definition;
    std::string pmu;  ///< empty if no one PMU of this machine is meant
    std::optional<int> socket;
    std::vector<int> cpus;  ///< those of that socket on which the PMU's events are opened
    /// For each term, the leader first. Only under `Combine::total` does one have several matches.
    std::vector<Matches> events;
    std::string unavailable;  ///< why it cannot be counted here; then there are no events
};

/// The socket of `match.cpus[index]`, unless the daemon is too old to say.
std::optional<int> socket_of(const proto::Match& match, std::size_t index);

/// As in Linux, these can join a group of any PMU that is not uncore.
inline bool is_software(const proto::Match& match) {
    return match.pmu == "software" || match.pmu == "tracepoint";
}

/// Answers as Client::resolve does.
using Resolver = std::function<std::vector<proto::Match>(const std::string& event)>;

/// At least one instance. Each PMU gets the last definition whose events it has. If it has them for none, its
/// instances say what is missing, unless the metric is counted elsewhere and never on PMUs of this kind.
std::vector<Instance> bind_metric(const Metric& metric, const Resolver& resolve);

/// Asks the daemon once for each event.
Resolver resolver_of(client::Client& client);

}  // namespace perfcore::metrics
