#pragma once

#include <chrono>

#include "client/cli/common/command.hpp"
#include "client/cli/counting/cgroup_pattern.hpp"

namespace perfcore::cli {

struct StatOptions {
    /// The argument of an option that is about the events before it.
    struct AfterEvents {
        std::size_t lists = 0;  ///< of -e, that came first
        std::string text;
    };

    // What is counted.
    std::vector<std::string> event_lists;
    std::vector<std::string> metric_lists;
    std::vector<std::string> metric_files;
    std::vector<AfterEvents> filters;
    int detail = 0;
    bool no_default_events = false;
    bool one_group = false;
    bool group_metrics = true;
    bool merge_metrics = true;
    bool only_user = false;
    bool only_kernel = false;

    // Where.
    bool all_cpus = false;
    std::vector<int> cpus;
    std::string cpus_as_typed;
    std::vector<int> pids;
    std::vector<int> tids;
    std::vector<AfterEvents> cgroups;
    std::optional<CgroupPattern> each_cgroup;
    bool inherit = true;

    // When.
    std::optional<std::chrono::milliseconds> interval;
    std::optional<int> interval_count;
    std::optional<std::chrono::milliseconds> delay;
    bool start_disabled = false;
    std::optional<std::string> control;
    std::optional<std::chrono::milliseconds> timeout;
    int runs = 1;  ///< 0 for no end
    bool sync = false;
    std::optional<std::string> before;
    std::optional<std::string> after;
    std::vector<std::string> command;

    // How it is printed.
    Breakdown breakdown;
    std::optional<std::string> separator;
    bool json = false;
    bool group_digits = true;
    bool scale = true;
    bool metric_only = false;
    bool summary = false;
    bool label_summary = true;
    bool table = false;
    bool clear_screen = false;
    bool verbose = false;
    bool quiet = false;
    bool notes = true;
    std::optional<std::string> output;
    std::optional<int> output_fd;
    bool append = false;

    bool has_cgroups() const { return !cgroups.empty() || each_cgroup; }
};

StatOptions parse_stat(const Arguments& arguments);

}  // namespace perfcore::cli
