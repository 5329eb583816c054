#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "daemon/config/configuration.hpp"

namespace perfcore::daemon {

struct Options {
    ConfigSources sources;
    std::optional<std::filesystem::path> socket;
    bool manual_clock = false;
    bool quiet = false;
    bool check_only = false;
    std::vector<std::string> qemu;  ///< a command, whose guest is to drive the emulated devices
};

/// Serves until SIGTERM, SIGINT or the end of QEMU, and returns the exit status when every device is stopped.
/// Refuses if it cannot start.
int run(const Options& options);

}  // namespace perfcore::daemon
