#pragma once

#include <string>

#include "base/settings.hpp"

namespace perfcore::daemon {

/// The configuration that `--emulate` names. A description stands for a machine with that one device.
Setting read_machine(const std::string& machine);

}  // namespace perfcore::daemon
