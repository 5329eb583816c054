#pragma once

#include "client/cli/common/command.hpp"

namespace perfcore::cli {

struct DoctorOptions {
    bool json = false;
};

DoctorOptions parse_doctor(const Arguments& arguments);

/// Prints the daemon's findings, and the processes that use the kernel's counters behind its back. Ends with
/// 1 if any is a problem.
Ending run(const DaemonOptions& where, const DoctorOptions& options);

}  // namespace perfcore::cli
