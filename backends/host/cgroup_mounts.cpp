#include "backends/host/cgroup_mounts.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <unistd.h>

#include "base/number.hpp"
#include "base/text.hpp"

namespace perfcore::host {
namespace {

// A task can make any number of mounts, and those of cgroups come early.
std::string start_of(const FileDescriptor& folder, const char* name) {
    constexpr std::size_t most_bytes = 1 << 20;
    const FileDescriptor file(::openat(folder.get(), name, O_RDONLY | O_CLOEXEC));
    std::string text;
    std::array<char, 4096> part{};
    for (ssize_t size = 0;
         text.size() < most_bytes && (size = ::read(file.get(), part.data(), part.size())) > 0;)
        text.append(part.data(), static_cast<std::size_t>(size));
    return text;
}

// mountinfo writes a space as \040.
std::string unescaped(std::string_view field) {
    std::string text;
    for (std::size_t at = 0; at < field.size(); ++at) {
        const auto code =
            field[at] == '\\' ? number_in<unsigned char>(field.substr(at + 1, 3), 8) : std::nullopt;
        text += code ? static_cast<char>(*code) : field[at];
        if (code) at += 3;
    }
    return text;
}

bool names_perf_event(std::string_view list) {
    return std::ranges::count(split_at(',', list), "perf_event") > 0;
}

}  // namespace

std::optional<TaskCgroups> TaskCgroups::read(const FileDescriptor& task_folder) {
    std::optional<TaskCgroups> cgroups;
    bool is_v1 = false;
    const std::string memberships = start_of(task_folder, "cgroup");
    for (const std::string_view line : split_at('\n', memberships)) {
        const auto fields = split_at(':', line);  // the hierarchy's number, its controllers, and a path
        if (fields.size() < 3 || is_v1) continue;
        is_v1 = names_perf_event(fields[1]);
        if (is_v1 || fields[0] == "0")
            cgroups = {std::string(line.substr(fields[0].size() + fields[1].size() + 2))};
    }
    if (!cgroups) return std::nullopt;

    const std::string mountinfo = start_of(task_folder, "mountinfo");
    for (const std::string_view line : split_at('\n', mountinfo)) {
        const auto fields = split_at(' ', line);
        const auto dash = std::ranges::find(fields, "-");  // The type, the source and the options follow it.
        if (dash - fields.begin() < 6 || fields.end() - dash < 4) continue;
        if (is_v1 ? dash[1] == "cgroup" && names_perf_event(dash[3]) : dash[1] == "cgroup2")
            cgroups->mounts.push_back({unescaped(fields[3]), unescaped(fields[4])});
    }
    return cgroups;
}

}  // namespace perfcore::host
