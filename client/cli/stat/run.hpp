#pragma once

#include "client/cli/stat/options.hpp"

namespace perfcore::cli {

Ending run(const DaemonOptions& where, const StatOptions& options);

}  // namespace perfcore::cli
