#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <linux/perf_event.h>

#include "base/event_code.hpp"

namespace perfcore::host {

/// The arguments of perf_event_open that the backend uses.
struct OpenRequest {
    std::uint32_t type = 0;
    std::array<std::uint64_t, 4> config{};
    Exclude exclude;
    int pid = -1;
    int cpu = -1;
    int cgroup = -1;  ///< the descriptor of its folder
    bool disabled = false;
    bool pinned = false;
    bool exclusive = false;
    bool inherit = false;
    bool enable_on_exec = false;
    /// A read gives `members, enabled, running` and each member's `count, id`; if false,
    /// `count, enabled, running`.
    bool read_group = false;
    std::string filter;  ///< of a tracepoint
};

/// An event that counts nothing, and so needs no privilege for kernel mode. Its times are like any other's.
inline OpenRequest as_dummy(OpenRequest request) {
    request.type = PERF_TYPE_SOFTWARE;
    request.config = {PERF_COUNT_SW_DUMMY};
    request.exclude = {.kernel = true, .hv = true};
    return request;
}

/// Such as {6, 12}.
using KernelVersion = std::pair<int, int>;

/// The system calls behind the backend, so that tests can stand in for them. A negative result is an errno.
class Kernel {
public:
    Kernel() = default;
    Kernel(const Kernel&) = delete;
    Kernel& operator=(const Kernel&) = delete;
    virtual ~Kernel() = default;

    /// Gives a descriptor. `group_fd` is -1 for a leader.
    virtual int open(const OpenRequest& request, int group_fd) = 0;
    virtual int enable(int fd) = 0;
    virtual int disable(int fd) = 0;
    /// Finds the number that stands for this event in a group read.
    virtual int identify(int fd, std::uint64_t& id) = 0;
    /// Gives the number of words read, which is 0 for an event in the error state.
    virtual int read(int fd, std::span<std::uint64_t> words) = 0;
    virtual void close(int fd) = 0;
    /// Takes note of a descriptor that another daemon got from `open`.
    virtual void adopt(int /*fd*/, const OpenRequest& /*request*/) {}

    /// Like `open`, but gives an ordinary descriptor, as `group_fd` is, and takes any `read_format`.
    virtual int open_direct(const OpenRequest& request, std::uint64_t read_format, int group_fd) = 0;
    /// As `identify`, for an ordinary descriptor of any kind. Nothing if it is not an event's.
    virtual std::optional<std::uint64_t> direct_id(int fd) = 0;
    /// Whether the holder of this event could do more than count, or that cannot be told. It may leave the
    /// event changed.
    virtual bool can_sample_or_trace(int fd) = 0;

    virtual KernelVersion version() = 0;
    /// The value of kernel.perf_event_paranoid.
    virtual std::optional<int> paranoia() = 0;
    /// Gives an ordinary descriptor for the root of a tracefs that is mounted nowhere.
    virtual int mount_private_tracefs() = 0;

    /// Whether another process may have copies of the descriptors, so that a close ends no event yet.
    bool is_shared = false;
    /// Asked just before and just after a task is opened. False refuses with ESRCH.
    std::function<bool(int pid)> may_open_task = [](int /*pid*/) { return true; };
};

std::unique_ptr<Kernel> real_kernel();

}  // namespace perfcore::host
