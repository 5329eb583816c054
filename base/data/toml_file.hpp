#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/settings.hpp"

namespace perfcore::data {

/// `name` is the file's, for messages. Refuses bad TOML with its line.
Setting parse_toml(std::string_view text, const std::string& name);

/// Also refuses a file that cannot be read or is over 1 MiB.
Setting read_toml(const std::filesystem::path& path);

}  // namespace perfcore::data
