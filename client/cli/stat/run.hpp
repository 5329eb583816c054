#pragma once

#include "client/cli/stat/options.hpp"

namespace perfcore::cli {

Ending run(const DaemonOptions& where, const StatOptions& options);

/// Ends the process by a signal that it has been holding back.
void die_of(int signal);

}  // namespace perfcore::cli
