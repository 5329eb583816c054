#pragma once

#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::cli {

/// A folder in TMPDIR that only this user can enter, removed with all that is in it.
class PrivateFolder {
public:
    PrivateFolder() {
        std::string name =
            std::filesystem::absolute(std::filesystem::temp_directory_path()) / "perfcore-XXXXXX";
        if (mkdtemp(name.data()) == nullptr) {
            const int code = errno;
            throw Refusal(code, "Cannot make the folder {}: {}. Set TMPDIR to one that you can write to.",
                          quote(name), errno_text(code));
        }
        path_ = name;
    }
    PrivateFolder(const PrivateFolder&) = delete;
    PrivateFolder& operator=(const PrivateFolder&) = delete;
    ~PrivateFolder() { remove(path_); }

    static void remove(const std::filesystem::path& path) {
        std::error_code already_gone;
        std::filesystem::remove_all(path, already_gone);
    }

    const std::filesystem::path& path() const { return path_; }
    std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

private:
    std::filesystem::path path_;
};

}  // namespace perfcore::cli
