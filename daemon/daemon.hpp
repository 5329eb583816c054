#pragma once

#include "daemon/options.hpp"

namespace perfcore::daemon {

/// Serves until SIGTERM, SIGINT or the end of QEMU, and returns the exit status when every device is stopped.
/// Refuses if it cannot start. Once it has handed its clients over, it ends the process itself.
int run(const Options& options);

}  // namespace perfcore::daemon
