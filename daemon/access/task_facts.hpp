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
    /// Returns nothing, with errno set, if the task has gone or the daemon may not trace it.
    static std::optional<Namespace> of(const FileDescriptor& task_folder, const char* kind);

    /// Takes the descriptor. Returns nothing if it is -1.
    static std::optional<Namespace> adopt(int fd);

    /// Returns nothing for the daemon's own namespace, whose parent is hidden.
    std::optional<Namespace> parent() const;
    /// The user who made a user namespace.
    std::optional<unsigned> owner() const;
    int fd() const { return fd_.get(); }

    bool operator==(const Namespace& other) const { return inode_ == other.inode_; }

private:
    FileDescriptor fd_;
    std::uint64_t inode_ = 0;
};

/// These facts all belong to one task, even if its pid passes to another meanwhile.
struct TaskFacts {
    /// Returns nothing if the task has gone. Refuses if it cannot tell.
    static std::optional<TaskFacts> read(const std::filesystem::path& proc, Pid pid);

    /// Refuses if the daemon may not look.
    std::optional<Namespace> pid_namespace() const;
    /// Returns nothing if it is the daemon's own, which can mostly be told without the right to look.
    std::optional<Namespace> foreign_user_namespace() const;
    bool has_only(unsigned uid, unsigned gid) const;

    FileDescriptor folder;
    Pid process{};
    std::uint64_t birth = 0;
    /// The first pid is in the daemon's namespace, and the rest in each one down to the task's own.
    std::vector<int> pids;
    std::vector<unsigned> uids;  ///< These are the real, effective and saved ids.
    std::vector<unsigned> gids;
    std::uint64_t permitted_capabilities = 0;
    std::uint64_t effective_capabilities = 0;
    bool dumpable = false;
    bool exiting = false;
    bool execed = false;  ///< Whether it has called exec since its fork.
};

}  // namespace perfcore::daemon
