#pragma once

#include <filesystem>
#include <optional>

#include "daemon/configuration.hpp"

namespace perfcore::daemon {

struct Options {
    ConfigSources sources;
    std::optional<std::filesystem::path> socket;
    bool manual_clock = false;
    bool check_only = false;
};

/// Serves until SIGTERM or SIGINT, and returns when every device is stopped. Refuses if it cannot start.
void run(const Options& options);

}  // namespace perfcore::daemon
