#pragma once

// What all of perfcore's commands share.

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace perfcore::cli {

using Arguments = std::vector<std::string>;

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

/// Calls `read` on something that the user typed, and passes a refusal on as a UsageError.
template <typename Read>
auto blaming_usage(Read read) try {
    return read();
} catch (const Refusal& refusal) {
    throw UsageError("{}", refusal.what());
}

struct DaemonOptions {
    std::optional<std::string> socket;
    std::optional<std::string> emulate;
    std::vector<std::string> configs;
    bool silent = false;  ///< A private daemon is not announced, and logs only its errors.
};

/// The answer to --help or --version.
struct Help {
    std::string text;
};

/// How the program is to end, once it has cleaned up.
struct Ending {
    int status = 0;
    std::optional<int> signal;  ///< to die of, so that the calling shell sees the interruption
};

}  // namespace perfcore::cli
