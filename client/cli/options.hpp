#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/error.hpp"

namespace perfcore::cli {

/// perf's exit statuses.
constexpr int exit_bad_usage = 129;
constexpr int exit_failure = 255;

/// A mistake on the command line, in an option or an event string.
class UsageError : public Refusal {
public:
    template <typename... Args>
    explicit UsageError(fmt::format_string<Args...> sentence, Args&&... args)
        : Refusal(EINVAL, sentence, std::forward<Args>(args)...) {}
};

struct DaemonOptions {
    std::optional<std::string> socket;
    std::optional<std::string> emulate;
    std::vector<std::string> configs;
};

/// The answer to --help or --version.
struct Help {
    std::string text;
};

struct ListOptions {
    std::string pattern;
};

struct StatusOptions {
    bool json = false;
};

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

struct Invocation {
    DaemonOptions daemon;
    std::variant<Help, ListOptions, StatOptions, StatusOptions> action;
};

/// Reads the arguments after the program's name, or throws UsageError.
Invocation parse_command_line(const std::vector<std::string>& arguments);

}  // namespace perfcore::cli
