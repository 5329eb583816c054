#pragma once

// What vendors' events and metrics depend on, from where perf takes it.

#include <filesystem>
#include <map>
#include <string>

#include "base/units.hpp"

namespace perfcore::host {

std::string read_cpu_id(const std::filesystem::path& sysfs, const std::filesystem::path& proc, Cpu cpu);

std::map<std::string, double> read_constants(const std::filesystem::path& sysfs,
                                             const std::filesystem::path& proc);

}  // namespace perfcore::host
