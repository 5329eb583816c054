#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/file_descriptor.hpp"
#include "base/ref.hpp"

namespace perfcore {

/// Where a cgroup is below some root, in one spelling: "/" or "/a/b".
class CgroupPath {
public:
    CgroupPath() = default;
    /// Takes "a/b", "/a//b/" or "./a/b". Refuses "..", so that no path leads above its root.
    explicit CgroupPath(std::string_view typed);

    const std::string& text() const { return text_; }
    bool is_root() const { return text_.size() == 1; }
    /// The root is its own.
    CgroupPath parent() const;
    /// Whether `other` is this cgroup or a descendant.
    bool contains(const CgroupPath& other) const;
    /// For a path that this one contains: the same cgroup, with this one as the root.
    CgroupPath path_to(const CgroupPath& descendant) const;
    CgroupPath operator/(const CgroupPath& below) const;

    auto operator<=>(const CgroupPath&) const = default;

private:
    std::string text_ = "/";
};

/// One cgroup for all time. A later one with the same path is another object, with another id.
struct Cgroup : RefCounted<Cgroup> {
    Cgroup(CgroupPath where, std::uint64_t number) : path(std::move(where)), id(number) {}

    CgroupPath path;
    std::uint64_t id;
    FileDescriptor folder;  ///< of a real one, until it is found to have been removed
};

}  // namespace perfcore
