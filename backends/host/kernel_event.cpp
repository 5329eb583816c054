#include "backends/host/kernel_event.hpp"

#include <algorithm>
#include <ranges>

namespace perfcore::host {
namespace {

std::string permission_advice(const OpenRequest& request, std::optional<int> paranoia) {
    // Debian's kernels add this level.
    if (paranoia > 2) {
        return fmt::format(
            "kernel.perf_event_paranoid is {}, at which only CAP_SYS_ADMIN may count, and CAP_PERFMON "
            "is not enough. Set it to 2 and restart the daemon, or start the daemon as root.",
            *paranoia);
    }
    const int needed = request.pid < 0 ? 0 : request.exclude.kernel ? 2 : 1;
    const char* scope = request.pid < 0 ? "counting a whole CPU"
                        : request.exclude.kernel
                            ? "counting one's own task"
                            : "counting one's own task in the kernel (leave that out with :u)";
    return fmt::format(
        "kernel.perf_event_paranoid is {}, and without CAP_PERFMON {} needs {} or less. Run the daemon as "
        "root or with CAP_PERFMON, or lower that setting; in a container, the seccomp profile must also "
        "allow perf_event_open.",
        paranoia ? std::to_string(*paranoia) : "unknown", scope, needed);
}

const char* invalid_advice(const EventSpec& spec, bool sibling) {
    if (!spec.request.filter.empty()) {
        return "Its filter must compare the fields in the tracepoint's format file, as in 'fd == 1 && count "
               "> 0'.";
    }
    if (spec.uncore && spec.task) return "An uncore PMU cannot count a task; count system-wide instead.";
    if (spec.request.exclude.any()) {
        return "Uncore PMUs and some others cannot tell user from kernel or host from guest; try it without "
               "modifiers such as :u and :k.";
    }
    if (sibling) {
        return "The group may need more counters than the PMU has, or span two hardware PMUs; try the event "
               "on its own.";
    }
    return "The PMU's driver does not accept this encoding or target; check the terms against 'perfcore "
           "list'.";
}

std::string open_advice(int code, const EventSpec& spec, bool sibling, Kernel& kernel) {
    switch (code) {
        case EACCES:
        case EPERM: return permission_advice(spec.request, kernel.paranoia());
        case EINVAL: return invalid_advice(spec, sibling);
        case ENOSYS:
            return "There is no perf_event_open here; use a kernel built with CONFIG_PERF_EVENTS, outside "
                   "any sandbox that hides the call.";
        case EMFILE:
        case ENFILE:
            return "Each event takes a file descriptor; close some events, or raise the daemon's limit "
                   "(ulimit -n, or LimitNOFILE= in its unit).";
        case ENOENT:
            return "This machine does not have that event, as is common in a virtual one; choose another "
                   "from 'perfcore list'.";
        case ENODEV: return "The CPU is offline or lacks this feature; choose another CPU or event.";
        case EOPNOTSUPP: return "The hardware lacks a feature that it needs; try it without modifiers.";
        case EBUSY: return "Something else has the PMU to itself; stop that and try again.";
        case ESRCH: return "The task has exited; choose one that is running.";
        case E2BIG:
            return spec.request.config[3] != 0 ? "config3 needs Linux 6.3 or later; leave that term out."
                                               : "The group is too large to read at once; split it.";
        default: return "The kernel's log (dmesg) may say why.";
    }
}

[[noreturn]] void refuse_open(int code, const EventSpec& spec, bool sibling, Kernel& kernel) {
    throw Refusal(code, "The kernel refused event {:#x} of {} ({}). {}", spec.request.config[0], spec.pmu,
                  errno_text(code), open_advice(code, spec, sibling, kernel));
}

}  // namespace

FileDescriptor open_direct(System system, const EventSpec& spec, std::uint64_t read_format, int leader_fd) {
    require_task(system.machine, spec.task);
    const int fd = system.kernel.open_direct(spec.request, read_format, leader_fd);
    if (fd < 0) refuse_open(-fd, spec, leader_fd != -1, system.kernel);
    FileDescriptor event(fd);
    require_task(system.machine, spec.task);
    return event;
}

void require_task(const Machine& machine, const std::optional<TaskId>& task) {
    if (task && machine.find_task(task->pid) != task) {
        throw Refusal(ESRCH, "Task {} has exited; choose one that is running.", task->pid);
    }
}

KernelEvent::KernelEvent(System system, EventSpec spec, const KernelEvent* leader, TaskCheck task_check)
    : kernel_(system.kernel), spec_(std::move(spec)) {
    const auto task = task_check == TaskCheck::before_and_after ? spec_.task : std::nullopt;
    require_task(system.machine, task);
    fd_ = kernel_.open(spec_.request, leader != nullptr ? leader->fd_ : -1);
    if (fd_ < 0) refuse_open(-fd_, spec_, leader != nullptr, kernel_);
    try {
        require_task(system.machine, task);
        if (spec_.request.read_group) check(kernel_.identify(fd_, id_), "identify");
    } catch (...) {
        kernel_.close(fd_);
        throw;
    }
}

KernelEvent::KernelEvent(System system, const Saved& saved, ReceivedDescriptors& received)
    : kernel_(system.kernel), spec_(saved.spec), fd_(received.take(saved.fd).release()), id_(saved.id) {
    kernel_.adopt(fd_, spec_.request);
}

void KernelEvent::set_enabled(bool enabled) {
    check(enabled ? kernel_.enable(fd_) : kernel_.disable(fd_), enabled ? "start" : "stop");
}

std::span<const std::uint64_t> KernelEvent::read(std::span<std::uint64_t> words) {
    const int count = kernel_.read(fd_, words);
    check(count, "read");
    return words.first(static_cast<std::size_t>(count));
}

std::span<const std::uint64_t> KernelEvent::read_group(GroupBuffer& buffer) {
    constexpr std::size_t most_words = 4096;  // twice the kernel's own limit
    int count = 0;
    while ((count = kernel_.read(fd_, {buffer.data(), buffer.size()})) == -ENOSPC &&
           buffer.size() < most_words)
        buffer.resize(2 * buffer.size());
    check(count, "read");
    return {buffer.data(), static_cast<std::size_t>(count)};
}

// The kernel looks at the state before it finds the buffer too short.
bool KernelEvent::is_in_error() { return kernel_.read(fd_, {}) == 0; }

bool KernelEvent::has_siblings() {
    std::array<std::uint64_t, GroupReading::words_for(1)> alone{};
    return kernel_.read(fd_, alone) == -ENOSPC;
}

// The kernel lists members in the order that they joined, which is that of their ids.
std::optional<std::uint64_t> GroupReading::count_of(KernelEvent& member) const {
    const auto id_of = [&](std::size_t nth) { return words[words_for(nth) + 1]; };
    const auto listed = std::views::iota(std::size_t{0}, std::size_t{words[0]});
    const auto found = std::ranges::lower_bound(listed, member.id(), {}, id_of);
    if (found != listed.end() && id_of(*found) == member.id()) return words[words_for(*found)];
    std::array<std::uint64_t, words_for(1)> alone{};
    return member.read(alone).empty() ? std::nullopt : std::optional(alone[words_for(0)]);
}

Refusal no_counter_for(const EventSpec& spec) {
    return {
        EBUSY,
        "The kernel could not keep an event of {} on a counter, and may not multiplex it, as it is pinned or "
        "perfcored schedules that PMU. Other perf users, the NMI watchdog or other targets' events hold the "
        "counters; free one and enable the event again.",
        spec.pmu};
}

void KernelEvent::check(int result, std::string_view action) const {
    if (result >= 0) return;
    throw Refusal(-result, "The kernel could not {} an event of {} ({}); close it and open it again.", action,
                  spec_.pmu, errno_text(-result));
}

}  // namespace perfcore::host
