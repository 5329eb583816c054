#pragma once

// What the options stand for on one daemon.

#include <set>
#include <string>
#include <vector>

#include "client/cli/counting/selection.hpp"
#include "client/metrics/binding.hpp"

namespace perfcore::cli::exporter {

struct ChosenMetric {
    metrics::Instance instance;
    std::string name;
    std::size_t first_term = 0;  ///< in the selection, where the others follow
};

struct Choice {
    std::vector<Selected> selection;  ///< the events of -e, and then the metrics' terms
    std::size_t events = 0;           ///< how many are of -e
    std::set<std::string> names;      ///< given with `name=`
    std::vector<ChosenMetric> metrics;
    std::vector<std::string> notes;
};

enum class Missing { refuse, leave_out };
/// Where there are cgroups, they get the events that can tell them apart, and the machine gets the rest.
enum class Share { all, of_cgroups, of_machine };

/// Refuses a `name=` that cannot be a label's value.
std::set<std::string> given_names(const std::vector<std::string>& event_lists);

Choice choose(client::Client& client, const std::vector<std::string>& event_lists,
              const metrics::Catalog& catalog, const std::vector<std::string>& metric_lists, Missing missing,
              Share share);

}  // namespace perfcore::cli::exporter
