#pragma once

// perf_event_open takes the cgroups of one hierarchy: the v1 hierarchy that has the perf_event controller, or
// else that of v2. /proc gives all paths from the root of the reader's cgroup namespace.

#include <optional>
#include <string>
#include <vector>

#include "base/file_descriptor.hpp"

namespace perfcore::host {

struct CgroupMount {
    std::string root;  ///< the cgroup that it shows at its top
    std::string point;
};

struct TaskCgroups {
    /// Of the task with this folder in /proc. Nothing if that cannot be read, or names no such hierarchy.
    static std::optional<TaskCgroups> read(const FileDescriptor& task_folder);

    std::string own;  ///< the cgroup that the task is in
    std::vector<CgroupMount> mounts;
};

}  // namespace perfcore::host
