#pragma once

// The one-line files and the folders of sysfs, procfs and tracefs.

#include <charconv>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fcntl.h>

namespace perfcore::host {

/// A file's first page, trimmed, or nothing with errno set. A relative path starts at the folder `at`.
std::optional<std::string> read_text(const std::filesystem::path& file, int at = AT_FDCWD);

/// A folder's entries in order, less the hidden ones. Empty if it is not a readable folder.
std::vector<std::string> list_folder(const std::filesystem::path& folder, int at = AT_FDCWD);

/// The decimal number that is the whole of `text`.
template <typename Number>
std::optional<Number> whole_number(std::string_view text) {
    Number number{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{} || end != text.end()) return std::nullopt;
    return number;
}

template <typename Number>
std::optional<Number> read_number(const std::filesystem::path& file, int at = AT_FDCWD) {
    return whole_number<Number>(read_text(file, at).value_or(""));
}

}  // namespace perfcore::host
