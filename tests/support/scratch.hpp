#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace perfcore::testing {

/// A temporary folder that is removed with everything in it.
class Scratch {
public:
    Scratch() {
        std::string name = std::filesystem::temp_directory_path() / "perfcore-test-XXXXXX";
        ensure(mkdtemp(name.data()) != nullptr, "a test can make a temporary folder");
        root_ = name;
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        std::error_code ignored;
        std::filesystem::remove_all(root_, ignored);
    }

    const std::filesystem::path& root() const { return root_; }

    /// Writes a file, and the folders that lead to it.
    std::filesystem::path write(const std::filesystem::path& name, std::string_view text) const {
        auto path = root_ / name;
        std::filesystem::create_directories(path.parent_path());
        std::ofstream(path, std::ios::binary) << text;
        return path;
    }

private:
    std::filesystem::path root_;
};

}  // namespace perfcore::testing
