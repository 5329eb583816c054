#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include "base/settings.hpp"

namespace perfcore::data {

/// `name` is the file's, for messages. Refuses bad TOML with its line.
Setting parse_toml(std::string_view text, const std::string& name);

/// Also refuses a file that cannot be read or is larger than that.
Setting read_toml(const std::filesystem::path& path, std::size_t most_mebibytes = 1);

/// A folder's *.toml files in name order, less hidden ones such as an editor's. None if it does not exist.
std::set<std::filesystem::path> toml_files_in(const std::filesystem::path& folder);

/// The folder of that name which belongs to a configuration: beside a file, or within a folder.
std::filesystem::path folder_beside(const std::filesystem::path& configuration, std::string_view name);

}  // namespace perfcore::data
