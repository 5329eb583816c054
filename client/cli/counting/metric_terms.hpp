#pragma once

// Puts the events of metrics into a selection.

#include <vector>

#include "client/cli/counting/selection.hpp"
#include "client/metrics/binding.hpp"

namespace perfcore::cli {

/// Adds the terms of a metric, in a group for each set of PMUs, and returns where the first is.
std::size_t append_terms(std::vector<Selected>& selection, const metrics::Definition& definition,
                         const std::vector<metrics::Matches>& terms, const metrics::Resolver& resolve,
                         const metrics::Facts& facts);

/// Adds the terms of each metric, or one unsupported event in the name of one that cannot be counted. With
/// `merge`, a total whose events are all among another's uses those, as in perf.
void append_metrics(std::vector<Selected>& selection, client::Client& client,
                    const std::vector<metrics::Metric>& wanted, const metrics::Facts& facts,
                    bool merge = true);

}  // namespace perfcore::cli
