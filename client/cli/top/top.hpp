#pragma once

#include "client/cli/top/options.hpp"

namespace perfcore::cli {

Ending run(const DaemonOptions& where, const TopOptions& options);

}  // namespace perfcore::cli
