#pragma once

#include <ctime>

#include <poll.h>
#include <sys/syscall.h>

#include "base/file_descriptor.hpp"
#include "base/units.hpp"

namespace perfcore {

/// pidfd_open(2), which glibc 2.36 does not declare for C++. Nothing, with errno set, if it fails.
inline FileDescriptor open_pidfd(Pid pid, unsigned flags = 0) {
    return FileDescriptor(static_cast<int>(::syscall(SYS_pidfd_open, format_as(pid), flags)));
}

/// Whether a task is the first thread of its process. Only a process has a CPU clock, and nothing else is as
/// cheap to ask.
inline bool leads_process(Pid pid) {
    clockid_t clock{};
    return ::clock_getcpuclockid(format_as(pid), &clock) == 0;
}

/// Whether the task behind a pidfd has exited.
inline bool has_exited(const FileDescriptor& pidfd) {
    pollfd request{.fd = pidfd.get(), .events = POLLIN};
    return ::poll(&request, 1, 0) > 0;
}

}  // namespace perfcore
