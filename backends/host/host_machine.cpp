#include "backends/host/host_machine.hpp"

#include <algorithm>
#include <sstream>

#include "backends/host/text_file.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace perfcore::host {

HostMachine::HostMachine(const std::filesystem::path& sysfs, std::filesystem::path proc)
    : proc_(std::move(proc)) {
    const auto folder = sysfs / "devices/system/cpu";
    const auto online = read_text(folder / "online");
    if (!online) {
        const int code = errno;
        throw Refusal(code, "Cannot read the online CPUs from {} ({}); mount sysfs there.",
                      quote((folder / "online").string()), errno_text(code));
    }
    cpus_ = parse_cpu_list(*online);
    for (const Cpu cpu : cpus_) {
        const auto package =
            read_number<int>(folder / fmt::format("cpu{}/topology/physical_package_id", cpu));
        sockets_[cpu] = std::max(0, package.value_or(0));
    }
}

int HostMachine::socket_of(Cpu cpu) const {
    const auto found = sockets_.find(cpu);
    return found != sockets_.end() ? found->second : 0;
}

std::optional<TaskId> HostMachine::find_task(Pid pid) const {
    constexpr int state_field = 3;  // as proc(5) numbers them
    constexpr int start_time_field = 22;

    const auto stat = read_text(proc_ / fmt::format("{}/stat", pid));
    if (!stat && (errno == EMFILE || errno == ENFILE)) {
        throw Refusal(EMFILE,
                      "The daemon has no file descriptor left to look up task {}; close some events or "
                      "raise its limit (ulimit -n, or LimitNOFILE= in its unit).",
                      pid);
    }
    // The task chooses its own name, which may hold spaces and parentheses; no later field does.
    const auto name_end = stat ? stat->rfind(')') : std::string::npos;
    if (name_end == std::string::npos) return std::nullopt;

    std::istringstream fields(stat->substr(name_end + 1));
    std::string field;
    if (!(fields >> field) || field == "Z" || field == "X") return std::nullopt;
    for (int skipped = state_field + 1; skipped < start_time_field; ++skipped) fields >> field;
    TaskId task{pid};
    if (!(fields >> task.birth)) return std::nullopt;
    return task;
}

}  // namespace perfcore::host
