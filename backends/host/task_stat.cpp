#include "backends/host/task_stat.hpp"

#include <sstream>
#include <string>

namespace perfcore::host {

std::optional<TaskStat> TaskStat::parse(std::string_view text) {
    constexpr unsigned pf_exiting = 0x4;
    constexpr unsigned pf_forknoexec = 0x40;

    // The task chooses its own name, which may hold spaces and parentheses; no later field does.
    const auto name_end = text.rfind(')');
    if (name_end == std::string_view::npos) return std::nullopt;
    std::istringstream fields{std::string(text.substr(name_end + 1))};
    const auto skip = [&](int first, int last) {  // as proc(5) numbers them
        for (std::string field; first <= last; ++first) fields >> field;
    };

    char state = 0;
    unsigned flags = 0;
    std::uint64_t start_time = 0;
    fields >> state;
    skip(4, 8);
    fields >> flags;
    skip(10, 21);
    if (!(fields >> start_time)) return std::nullopt;
    return TaskStat{.birth = start_time,
                    .execed = (flags & pf_forknoexec) == 0,
                    .exiting = (flags & pf_exiting) != 0,
                    .dead = state == 'Z' || state == 'X'};
}

}  // namespace perfcore::host
