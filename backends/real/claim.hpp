#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/file_descriptor.hpp"

namespace perfcore::real {

/// A device's lock file. The lock says that a perfcored has the device now, and dies with it. The mark, a
/// size other than 0, says that one may have left counters running, and outlives it.
class Claim {
public:
    /// Locks the file unless another process has. With `only_look` it makes, locks and changes nothing.
    Claim(const std::filesystem::path& file, bool only_look);

    /// Such as "another perfcored (process 812)".
    const std::optional<std::string>& rival() const { return rival_; }
    bool is_marked() const;
    /// Needs no privilege. Does nothing without the lock.
    void set_mark(bool marked) const;

private:
    FileDescriptor fd_;
    bool locked_ = false;
    std::optional<std::string> rival_;
};

}  // namespace perfcore::real
