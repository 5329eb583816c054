#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "backends/real/roots.hpp"
#include "base/error.hpp"
#include "base/file_descriptor.hpp"

namespace perfcore::real {

bool is_locked_down(const Roots& roots);

/// A file that leads to registers, and what it takes to pass: enough to turn an errno into a remedy.
struct DeviceFile {
    Roots roots;
    std::filesystem::path path;
    std::string_view privilege = "root, or permission on that file";
    std::string_view module;  ///< that makes the file, if one does
    /// The kernel's own PMU for the same registers, which lockdown leaves open.
    std::optional<std::string> host_pmu;

    FileDescriptor open(bool read_only) const;
    Refusal locked_down() const;
    /// Why `action`, such as "map", failed with `code`.
    Refusal failure(int code, std::string_view action) const;
};

}  // namespace perfcore::real
