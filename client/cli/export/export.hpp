#pragma once

#include "client/cli/command.hpp"

namespace perfcore::cli {

struct ExportOptions {};

ExportOptions parse_export(const Arguments& arguments);
Ending run(const DaemonOptions& where, const ExportOptions& options);

}  // namespace perfcore::cli
