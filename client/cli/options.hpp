#pragma once

#include <string>
#include <variant>

#include "client/cli/common/command.hpp"
#include "client/cli/exec/exec.hpp"
#include "client/cli/export/export.hpp"
#include "client/cli/import/import.hpp"
#include "client/cli/inspect/doctor.hpp"
#include "client/cli/inspect/registers.hpp"
#include "client/cli/stat/options.hpp"
#include "client/cli/top/top.hpp"

namespace perfcore::cli {

struct ListOptions {
    std::string pattern;
    bool metrics = false;  ///< in place of PMUs
    bool json = false;
    std::vector<std::string> metric_files;
};

struct StatusOptions {
    bool json = false;
};

struct Invocation {
    DaemonOptions daemon;
    std::variant<Help, ListOptions, StatOptions, StatusOptions, DoctorOptions, TopOptions, ExportOptions,
                 ExecOptions, ImportOptions, RegistersOptions>
        action;
};

/// Reads the arguments after the program's name, or throws UsageError.
Invocation parse_command_line(const std::vector<std::string>& arguments);

}  // namespace perfcore::cli
