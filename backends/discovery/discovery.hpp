#pragma once

#include <string>

#include "backends/discovery/survey.hpp"

namespace perfcore::discovery {

/// `[[device]]` tables for an operator to review, with comments. It is valid TOML whatever the firmware
/// says, and no file is opened for writing. Refuses only if sysfs does not list the online CPUs.
std::string report(const Sources& sources);

std::string report_this_machine();

}  // namespace perfcore::discovery
