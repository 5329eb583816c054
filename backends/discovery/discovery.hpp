#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace perfcore::discovery {

/// What CPUID says of an x86 processor.
struct Cpuid {
    std::string vendor;
    std::uint32_t signature = 0;  ///< EAX of leaf 1: the family, model and stepping
    bool under_hypervisor = false;
};

/// All that discovery looks at. Tests put fakes here.
struct Sources {
    std::filesystem::path sysfs;
    std::filesystem::path proc;
    std::optional<Cpuid> cpuid;  ///< nothing on other architectures
};

/// `[[device]]` tables for an operator to review, with comments. It is valid TOML whatever the firmware
/// says, and no file is opened for writing. Refuses only if sysfs does not list the online CPUs.
std::string report(const Sources& sources);

std::string report_this_machine();

}  // namespace perfcore::discovery
