#include "backends/host/task_stat.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/number.hpp"

namespace perfcore::host {

std::string TaskStat::file_of(Pid pid) { return fmt::format("task/{}/stat", pid); }

std::optional<TaskStat> TaskStat::parse(std::string_view text) {
    constexpr unsigned pf_exiting = 0x4;
    constexpr unsigned pf_forknoexec = 0x40;

    // The task chooses its own name, which may hold spaces and parentheses; no later field does.
    const auto name_end = text.rfind(") ");
    if (name_end == std::string_view::npos) return std::nullopt;
    text.remove_prefix(name_end + 2);
    std::array<std::string_view, 23> fields;  // as proc(5) numbers them
    for (std::size_t number = 3; number < fields.size(); ++number) {
        fields[number] = text.substr(0, text.find(' '));
        text.remove_prefix(std::min(text.size(), fields[number].size() + 1));
    }

    const auto flags = number_in<unsigned>(fields[9]);
    const auto start_time = number_in<std::uint64_t>(fields[22]);
    if (!flags || !start_time) return std::nullopt;
    return TaskStat{.birth = *start_time,
                    .execed = (*flags & pf_forknoexec) == 0,
                    .exiting = (*flags & pf_exiting) != 0,
                    .dead = fields[3] == "Z" || fields[3] == "X"};
}

}  // namespace perfcore::host
