#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/file_descriptor.hpp"
#include "base/units.hpp"

namespace perfcore::real {

/// A device's lock file. The lock says that a perfcored has the device now, and dies with it. The mark, a
/// size other than 0, says that one may have left counters running, and outlives it.
///
/// A daemon must be able to lock the whole file, and then keeps only the byte at its pid. So its successor
/// can lock another byte beside it, and the device is never free between the two.
class Claim {
public:
    /// Locks the file unless a process other than `predecessor` has. With `only_look` it makes, locks and
    /// changes nothing.
    Claim(const std::filesystem::path& file, bool only_look, std::optional<Pid> predecessor = {});

    /// Such as "another perfcored (process 812)".
    const std::optional<std::string>& rival() const { return rival_; }
    /// Whether this daemon holds it, and neither a predecessor nor a successor does.
    bool is_held_alone() const;
    bool is_marked() const;
    /// Needs no privilege. Does nothing unless it is held alone.
    void set_mark(bool marked) const;

private:
    /// No length means all from `start` on.
    struct Bytes {
        off_t start = 0;
        off_t length = 0;
    };

    bool set_lock(short type, Bytes bytes) const;
    std::optional<Pid> other_holder(Bytes bytes) const;
    bool join(Pid predecessor) const;

    FileDescriptor fd_;
    bool locked_ = false;
    std::optional<std::string> rival_;
};

}  // namespace perfcore::real
