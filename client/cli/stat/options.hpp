#pragma once

#include <chrono>

#include "client/cli/common/command.hpp"
#include "client/cli/counting/row.hpp"

namespace perfcore::cli {

struct StatOptions {
    std::vector<std::string> event_lists;
    std::vector<std::string> metric_lists;
    std::vector<std::string> metric_files;
    bool all_cpus = false;
    std::vector<int> cpus;
    std::string cpus_as_typed;
    std::vector<int> pids;
    bool inherit = true;
    std::optional<std::chrono::milliseconds> interval;
    std::optional<int> interval_count;
    std::optional<std::chrono::milliseconds> delay;
    std::optional<std::chrono::milliseconds> timeout;
    int runs = 1;  ///< 0 for no end
    Breakdown breakdown;
    std::optional<std::string> separator;
    bool json = false;
    bool group_digits = true;
    std::optional<std::string> output;
    bool append = false;
    std::vector<std::string> command;
};

StatOptions parse_stat(const Arguments& arguments);

}  // namespace perfcore::cli
