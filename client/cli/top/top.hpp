#pragma once

#include <chrono>

#include "client/cli/common/command.hpp"

namespace perfcore::cli {

struct TopOptions {
    std::vector<std::string> event_lists;
    std::chrono::milliseconds interval{1000};
};

TopOptions parse_top(const Arguments& arguments);
Ending run(const DaemonOptions& where, const TopOptions& options);

}  // namespace perfcore::cli
