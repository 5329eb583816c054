#pragma once

// The text of `perfcore list`, `status` and `doctor`.

#include <span>
#include <string>

#include "client/metrics/catalog.hpp"
#include "perfcore/client.hpp"

namespace perfcore::cli {

/// The PMUs and events that `pattern` selects, or all if it is empty. Refuses one that selects nothing.
std::string describe_pmus(std::span<const proto::Pmu> pmus, const std::string& pattern);

/// Likewise the metrics: where this daemon can count each and by what formula, or why it cannot.
std::string describe_metrics(const metrics::Catalog& catalog, client::Client& client,
                             const std::string& pattern);

/// The same events, and the metrics that can be counted, for programs.
std::string list_as_json(const metrics::Catalog& catalog, client::Client& client, const std::string& pattern,
                         bool only_metrics);

/// Whether `pattern` is part of `name`, or a glob that matches it, in any case.
bool selects(const std::string& pattern, const std::string& name);

std::string describe_status(std::span<const proto::PmuStatus> pmus);
std::string describe_findings(std::span<const proto::Finding> findings);

}  // namespace perfcore::cli
