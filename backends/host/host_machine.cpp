#include "backends/host/host_machine.hpp"

#include <algorithm>
#include <csignal>
#include <ctime>

#include "backends/host/task_stat.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::host {
namespace {

using namespace std::chrono_literals;

Duration time_on(clockid_t clock) {
    timespec time{};
    ::clock_gettime(clock, &time);
    return std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec};
}

// Only CLOCK_BOOTTIME runs during a suspend. Time passes between two calls, so their order gives a bound.
Duration slept_at_least() {
    const Duration with_sleep = time_on(CLOCK_BOOTTIME);
    return with_sleep - time_on(CLOCK_MONOTONIC);
}

Duration slept_at_most() {
    const Duration awake = time_on(CLOCK_MONOTONIC);
    return time_on(CLOCK_BOOTTIME) - awake;
}

}  // namespace

HostMachine::HostMachine(const std::filesystem::path& sysfs, std::filesystem::path proc)
    : sysfs_(sysfs),
      cpu_folder_(sysfs / "devices/system/cpu"),
      proc_(std::move(proc)),
      proc_is_ours_(is_our_procfs(proc_)),
      slept_at_most_(slept_at_most()) {
    const auto online = read_text(cpu_folder_ / "online");
    if (!online) {
        const int code = errno;
        throw Refusal(code, "Cannot read the online CPUs from {} ({}); mount sysfs there.",
                      quote((cpu_folder_ / "online").string()), errno_text(code));
    }
    set_cpus(parse_cpu_list(*online));
}

std::optional<int> HostMachine::topology(Cpu cpu, std::string_view file) const {
    return read_number<int>(cpu_folder_ / fmt::format("cpu{}/topology/{}", cpu, file));
}

void HostMachine::set_cpus(std::vector<Cpu> online) {
    cpus_ = std::move(online);
    for (const Cpu cpu : cpus_) {
        if (const auto package = topology(cpu, "physical_package_id")) sockets_[cpu] = std::max(0, *package);
    }
}

std::uint64_t HostMachine::suspends() {
    if (slept_at_least() > slept_at_most_) {
        slept_at_most_ = slept_at_most();
        ++suspends_;
    }
    return suspends_;
}

std::uint64_t HostMachine::hotplugs() {
    const Time now = std::chrono::steady_clock::now();
    if (now < next_look_) return hotplugs_;
    next_look_ = now + 10ms;
    const auto text = read_text(cpu_folder_ / "online");  // which fails while no descriptor is free
    if (auto online = text ? parse_cpu_list(*text) : cpus_; online != cpus_) {
        set_cpus(std::move(online));
        ++hotplugs_;
    }
    return hotplugs_;
}

int HostMachine::socket_of(Cpu cpu) const {
    const auto found = sockets_.find(cpu);
    return found != sockets_.end() ? found->second : 0;
}

int HostMachine::node_of(Cpu cpu) const {
    constexpr std::string_view prefix = "node";
    for (const std::string& name : list_folder(cpu_folder_ / fmt::format("cpu{}", cpu))) {
        const auto node =
            name.starts_with(prefix) ? number_in<int>(name.substr(prefix.size())) : std::nullopt;
        if (node) return *node;
    }
    return socket_of(cpu);
}

std::optional<TaskId> HostMachine::find_task(Pid pid) const {
    if (!proc_is_ours_)  // It would describe another task.
        return ::kill(format_as(pid), 0) == 0 || errno == EPERM ? std::optional(TaskId{pid}) : std::nullopt;
    const auto text = read_text(fmt::format("{}/{}/{}", proc_.native(), pid, TaskStat::file_of(pid)));
    if (!text && (errno == EMFILE || errno == ENFILE)) {
        throw Refusal(EMFILE,
                      "The daemon has no file descriptor left to look up task {}; close some events or "
                      "raise its limit (ulimit -n, or LimitNOFILE= in its unit).",
                      pid);
    }
    const auto stat = TaskStat::parse(text.value_or(""));
    if (!stat || stat->dead) return std::nullopt;
    return TaskId{pid, stat->birth};
}

}  // namespace perfcore::host
