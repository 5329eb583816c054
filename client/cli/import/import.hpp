#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "client/cli/common/command.hpp"

namespace perfcore::cli {

struct ImportOptions {
    std::filesystem::path folder;
    std::optional<std::string> model;
    std::filesystem::path output = "/etc/perfcored";
};

ImportOptions parse_import(const Arguments& arguments);
Ending run(const DaemonOptions& where, const ImportOptions& options);

}  // namespace perfcore::cli
