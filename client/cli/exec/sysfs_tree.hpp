#pragma once

#include <filesystem>

#include "client/cli/exec/offer.hpp"

namespace perfcore::cli::exec {

/// Makes the new folder `tree` look like `sysfs` with the offered PMUs added, for perf's SYSFS_PATH.
void build_sysfs_tree(const std::filesystem::path& tree, const std::filesystem::path& sysfs,
                      const Offer& offer);

}  // namespace perfcore::cli::exec
