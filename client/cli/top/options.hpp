#pragma once

#include <chrono>

#include "client/cli/common/command.hpp"
#include "client/cli/counting/cgroup_feeds.hpp"

namespace perfcore::cli {

struct TopOptions {
    std::vector<std::string> event_lists;
    std::vector<std::string> metric_lists;
    std::vector<std::string> metric_files;
    FollowOptions cgroups;
    std::chrono::milliseconds interval{1000};
};

TopOptions parse_top(const Arguments& arguments);

}  // namespace perfcore::cli
