#pragma once

// What /proc says of a real task.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "base/file_descriptor.hpp"
#include "base/units.hpp"

namespace perfcore::daemon {

/// A pid or user namespace, kept alive so that no later one can be taken for it.
class Namespace {
public:
    /// Nothing, with errno set, if the task has gone or the daemon may not trace it.
    static std::optional<Namespace> of(const FileDescriptor& task_folder, const char* kind);

    /// Nothing above the daemon's own.
    std::optional<Namespace> parent() const;
    /// The user who made a user namespace.
    std::optional<unsigned> owner() const;
    int fd() const { return fd_.get(); }

    bool operator==(const Namespace& other) const { return inode_ == other.inode_; }

private:
    static std::optional<Namespace> adopt(int fd);

    FileDescriptor fd_;
    std::uint64_t inode_ = 0;
};

/// All of one task, even if its pid passes to another meanwhile.
struct TaskFacts {
    /// Nothing if the task has gone. Refuses if it cannot tell.
    static std::optional<TaskFacts> read(const std::filesystem::path& proc, Pid pid);

    /// Refuses if the daemon may not look.
    std::optional<Namespace> pid_namespace() const;
    /// Nothing for the daemon's own, which it can mostly tell without the right to look.
    std::optional<Namespace> foreign_user_namespace() const;
    bool has_only(unsigned uid, unsigned gid) const;

    FileDescriptor folder;
    Pid process{};
    std::uint64_t birth = 0;
    std::vector<int> pids;       ///< in the daemon's namespace, and then in each one down to its own
    std::vector<unsigned> uids;  ///< real, effective and saved
    std::vector<unsigned> gids;
    std::uint64_t permitted_capabilities = 0;
    std::uint64_t effective_capabilities = 0;
    bool dumpable = false;
    bool exiting = false;
    bool execed = false;  ///< since its fork
};

}  // namespace perfcore::daemon
