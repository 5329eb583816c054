#pragma once

#include <chrono>

#include "client/cli/common/command.hpp"
#include "client/cli/counting/cgroup_feeds.hpp"

namespace perfcore::cli {

struct ExportOptions {
    std::vector<std::string> event_lists;
    std::vector<std::string> metric_lists;
    std::vector<std::string> metric_files;
    FollowOptions cgroups;
    std::optional<std::string> textfile;
    std::string listen = "127.0.0.1:17373";
    std::chrono::milliseconds interval{1000};
    std::chrono::milliseconds window{15'000};  ///< over which a metric is computed
};

ExportOptions parse_export(const Arguments& arguments);
Ending run(const DaemonOptions& where, const ExportOptions& options);

}  // namespace perfcore::cli
