#pragma once

#include "client/cli/command.hpp"

namespace perfcore::cli {

struct TopOptions {};

TopOptions parse_top(const Arguments& arguments);
Ending run(const DaemonOptions& where, const TopOptions& options);

}  // namespace perfcore::cli
