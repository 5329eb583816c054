#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "daemon/access/grants.hpp"
#include "daemon/access/limits.hpp"
#include "daemon/config/policy_rules.hpp"

namespace perfcore::daemon {

/// Where the configuration comes from. A reload reads the same sources again.
struct ConfigSources {
    std::optional<std::string>
        machine;  ///< `--emulate`: a shipped machine or description, or a file of either
    std::vector<std::filesystem::path> files;
    /// A private daemon takes only the `[[policy]]` of the system's files, but always does.
    bool is_private = false;
    std::filesystem::path system_folder = "/etc/perfcored";
};

/// The `[daemon]` table.
struct DaemonSettings {
    std::optional<std::filesystem::path> socket;
    std::optional<std::string> user;  ///< to become, once the devices are open
    std::string log_level = "info";
    std::uint64_t max_samples_per_second = 100'000;
    bool skip_failed_devices = false;
};

struct Configuration {
    DaemonSettings daemon;
    Grants grants;
    Limits limits;
    std::vector<PolicyRule> policies;
    std::vector<Setting> plugins;
    std::vector<Setting> devices;
    std::optional<Setting> emulator;
    std::vector<std::filesystem::path> event_folders;  ///< Their files are read when they are first needed.
};

/// Reads and merges every file. Refuses a bad one with its name, line and key.
Configuration load_configuration(const ConfigSources& sources);

}  // namespace perfcore::daemon
