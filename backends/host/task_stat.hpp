#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace perfcore::host {

/// The fields of /proc/PID/stat that tell a task from a later one with its pid, and how far its life has got.
struct TaskStat {
    /// The path from /proc/PID. The `stat` in that folder itself adds up all threads, which is slow.
    static std::string file_of(Pid pid);
    /// Nothing if the text is cut short or garbled.
    static std::optional<TaskStat> parse(std::string_view text);

    std::uint64_t birth = 0;  ///< in clock ticks since boot
    bool execed = false;      ///< since its fork
    bool exiting = false;
    bool dead = false;  ///< a zombie included
};

}  // namespace perfcore::host
