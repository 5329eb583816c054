#pragma once

#include <chrono>

#include "client/cli/command.hpp"

namespace perfcore::cli {

struct StatOptions {
    std::vector<std::string> event_lists;
    bool all_cpus = false;
    std::vector<int> cpus;
    std::string cpus_as_typed;
    std::vector<int> pids;
    bool inherit = true;
    std::optional<std::chrono::milliseconds> interval;
    std::optional<std::string> separator;
    bool json = false;
    bool group_digits = true;
    std::optional<std::string> output;
    bool append = false;
    std::vector<std::string> command;
};

StatOptions parse_stat(const Arguments& arguments);

}  // namespace perfcore::cli
