#pragma once

#include "client/cli/common/command.hpp"

namespace perfcore::cli {

struct ExecOptions {
    Arguments command;
};

ExecOptions parse_exec(const Arguments& arguments);
Ending run(const DaemonOptions& where, const ExecOptions& options);

}  // namespace perfcore::cli
