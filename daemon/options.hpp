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
    bool takeover = false;
    std::vector<std::string> qemu;  ///< a command, whose guest is to drive the emulated devices
};

}  // namespace perfcore::daemon
