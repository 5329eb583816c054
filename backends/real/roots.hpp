#pragma once

#include <filesystem>

namespace perfcore::real {

/// Where the kernel's files are. Tests put trees of their own here.
struct Roots {
    std::filesystem::path sysfs;
    std::filesystem::path dev;
    std::filesystem::path proc;
    std::filesystem::path locks;
};

}  // namespace perfcore::real
