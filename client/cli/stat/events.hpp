#pragma once

#include "client/cli/stat/options.hpp"

namespace perfcore::cli {

/// The events that the options ask for, each with its cgroup, filter and group.
std::vector<Selected> select_for_stat(client::Client& client, const StatOptions& options, bool system_wide,
                                      bool emulated);

}  // namespace perfcore::cli
