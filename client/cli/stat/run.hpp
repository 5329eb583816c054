#pragma once

#include "client/cli/stat/options.hpp"
#include "perfcore/client.hpp"

namespace perfcore::cli {

Ending run_stat(client::Client client, const StatOptions& options);

/// Ends the process by a signal that it has been holding back.
void die_of(int signal);

}  // namespace perfcore::cli
