#pragma once

#include <string>

#include "client/cli/common/command.hpp"

namespace perfcore::cli {

struct RegistersOptions {
    std::string pmu;
    bool only_writes = false;
    bool json = false;
};

RegistersOptions parse_registers(const Arguments& arguments);

/// Prints a device's registers, and its driver's latest accesses to them.
Ending run(const DaemonOptions& where, const RegistersOptions& options);

}  // namespace perfcore::cli
