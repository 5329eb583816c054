#pragma once

// The one-line files and the folders of sysfs, procfs and tracefs.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <fcntl.h>

#include "base/number.hpp"

namespace perfcore {

/// A file's first page, trimmed, or nothing with errno set. A relative path starts at the folder `at`.
std::optional<std::string> read_text(const std::filesystem::path& file, int at = AT_FDCWD);

/// A folder's entries in order, less the hidden ones. Empty if it is not a readable folder.
std::vector<std::string> list_folder(const std::filesystem::path& folder, int at = AT_FDCWD);

/// Replaces a file in one step, so that no reader sees half of it. Everyone may read the new one.
void replace_file(const std::filesystem::path& path, std::string_view text);

/// Whether this procfs numbers tasks as we do. After `unshare --pid` it is still that of the outer namespace.
bool is_our_procfs(const std::filesystem::path& proc);

template <typename Number>
std::optional<Number> read_number(const std::filesystem::path& file, int at = AT_FDCWD) {
    return number_in<Number>(read_text(file, at).value_or(""));
}

}  // namespace perfcore
