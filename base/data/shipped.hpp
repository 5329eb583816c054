#pragma once

// The files of config/ that are compiled in, by their paths within it.

#include <string>
#include <string_view>
#include <vector>

#include "base/settings.hpp"

namespace perfcore::data {

/// A file such as "events/thunderx2.toml", which must exist.
Setting shipped_file(std::string_view path);

/// The names, without ".toml", of the files in a folder such as "machines/".
std::vector<std::string> shipped_names(std::string_view folder);

}  // namespace perfcore::data
