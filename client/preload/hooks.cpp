// The calls of the C library through which a program reaches perf events. Reads and ioctls go to the kernel
// first, so one that succeeds costs a comparison more than it would without us.

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/preload/broker_call.hpp"

namespace perfcore::preload {
namespace {

/// The definition that one of ours hides.
template <typename Function>
struct Next {
    const char* name;
    std::atomic<Function*> found = nullptr;

    Function* operator*() {
        if (Function* known = found.load(std::memory_order_relaxed)) return known;
        return found = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
    }
};

constinit Next<long(long, ...)> next_syscall{"syscall"};
constinit Next<int(int, unsigned long, ...)> next_ioctl{"ioctl"};
constinit Next<ssize_t(int, void*, size_t)> next_read{"read"};
constinit Next<ssize_t(int, void*, size_t, size_t)> next_checked_read{"__read_chk"};
constinit Next<FILE*(const char*, const char*)> next_fopen{"fopen"};

// dlsym is not safe in a signal handler. Only another library's constructor can call a hook before this.
[[gnu::constructor]] void find_next_definitions() {
    *next_syscall;
    *next_ioctl;
    *next_read;
    *next_checked_read;
    *next_fopen;
}

int fail_with(int error) {
    errno = error;
    return -1;
}

bool is_the_daemons(const perf_event_attr& attr) {
    // perf record opens this beside any event. It counts nothing, so no limit is about it.
    if (attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_DUMMY) return false;
    const std::uint32_t type = pmu_type_of(attr);
    if (type >= first_type) return true;
    char* end = nullptr;
    for (const char* next = std::getenv(types_variable); next != nullptr; next = end) {
        const unsigned long listed = std::strtoul(next, &end, 10);
        if (end == next) break;
        if (listed == type) return true;
    }
    return false;
}

/// Returns false if the attributes are too short.
bool complete(Open& open, const perf_event_attr& attr) {
    const std::uint32_t size = attr.size == 0 ? PERF_ATTR_SIZE_VER0 : attr.size;
    if (size < PERF_ATTR_SIZE_VER0) return false;
    std::memcpy(open.attr, &attr, size < attr_size ? size : attr_size);
    if (open.pid == 0 && (open.flags & PERF_FLAG_PID_CGROUP) == 0) open.pid = gettid();
    open.caller = getpid();
    return true;
}

int as_asked(int fd, const Open& open) {
    if ((open.flags & PERF_FLAG_FD_CLOEXEC) == 0) fcntl(fd, F_SETFD, 0);
    return fd;
}

/// perf_event_paranoid and security modules give EACCES, and seccomp profiles EPERM or ENOSYS.
bool is_about_the_caller(int error) { return error == EACCES || error == EPERM || error == ENOSYS; }

int open_direct(const perf_event_attr& attr, Open open) {
    open.kernels_errno = errno;
    if (std::getenv(direct_variable) == nullptr || !complete(open, attr))
        return fail_with(open.kernels_errno);
    Answer answer = call_broker({.call = Request::Call::open_direct, .open = open}, nullptr, open.group_fd);
    if (answer.error != 0) return fail_with(answer.error == ECONNREFUSED ? open.kernels_errno : answer.error);
    return answer.descriptor ? as_asked(answer.descriptor.release(), open) : fail_with(EMFILE);
}

int open_on_broker(const perf_event_attr& attr, Open open) {
    if (!complete(open, attr)) return fail_with(E2BIG);
    int ends[2] = {};
    if (pipe2(ends, O_CLOEXEC) != 0) return -1;
    const auto [brokers, ours] = ends;
    const int error =
        call_broker({.event = pipe_behind(open.group_fd), .open = open}, nullptr, brokers).error;
    close(brokers);
    if (error != 0) {
        close(ours);
        return fail_with(error == not_an_event ? EBADF : error);
    }
    return as_asked(ours, open);
}

/// Gives the broker a call that the kernel has just refused, if `fd` can be an event.
ssize_t retry_on_broker(int fd, Request request, void* result) {
    const int refusal = errno;
    request.event = pipe_behind(fd);
    if (!request.event) return fail_with(refusal);

    const Answer answer = call_broker(request, result);
    if (answer.error == not_an_event || answer.error == ECONNREFUSED) return fail_with(refusal);
    if (answer.error != 0) return fail_with(answer.error);
    // At an end of file perf reports errno, and if that is 0 it takes its stale buffer for a count.
    errno = ENODATA;
    return static_cast<ssize_t>(answer.size);
}

ssize_t after_read(ssize_t result, int fd, void* buffer, size_t size) {
    if (result >= 0 || errno != EBADF) return result;
    return retry_on_broker(fd, {.call = Request::Call::read, .room = size}, buffer);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,modernize-avoid-variadic-functions,performance-no-int-to-ptr)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the signatures are the C library's

extern "C" long syscall(long number, ...) noexcept {
    long words[6] = {};
    va_list list;
    va_start(list, number);
    for (long& word : words) word = va_arg(list, long);
    va_end(list);

    const auto ask_kernel = [&] {
        return (*next_syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    };
    if (number != SYS_perf_event_open || words[0] == 0) return ask_kernel();

    const auto& attr = *reinterpret_cast<const perf_event_attr*>(words[0]);
    const Open open{.pid = static_cast<int>(words[1]),
                    .cpu = static_cast<int>(words[2]),
                    .group_fd = static_cast<int>(words[3]),
                    .flags = static_cast<unsigned long>(words[4])};
    // The kernel would refuse a leader of ours with EBADF, which ends perf; the broker says why not.
    if (is_the_daemons(attr) || (open.group_fd != -1 && pipe_behind(open.group_fd)))
        return open_on_broker(attr, open);
    const long fd = ask_kernel();
    return fd < 0 && is_about_the_caller(errno) ? open_direct(attr, open) : fd;
}

extern "C" FILE* fopen(const char* path, const char* mode) {
    const bool reads_paranoia =
        path != nullptr && std::strcmp(path, paranoia_file) == 0 && std::strcmp(mode, "r") == 0;
    const char* const substitute = reads_paranoia ? std::getenv(direct_variable) : nullptr;
    FILE* const file = substitute != nullptr ? (*next_fopen)(substitute, mode) : nullptr;
    return file != nullptr ? file : (*next_fopen)(path, mode);
}

extern "C" int ioctl(int fd, unsigned long command, ...) noexcept {
    va_list list;
    va_start(list, command);
    void* argument = va_arg(list, void*);
    va_end(list);

    const int result = (*next_ioctl)(fd, command, argument);
    if (result >= 0 || _IOC_TYPE(command) != _IOC_TYPE(PERF_EVENT_IOC_ID)) return result;
    const Request request{.call = Request::Call::ioctl,
                          .room = command == PERF_EVENT_IOC_ID ? sizeof(std::uint64_t) : 0,
                          .command = static_cast<std::uint32_t>(command),
                          .argument = reinterpret_cast<std::uintptr_t>(argument)};
    return retry_on_broker(fd, request, request.room != 0 ? argument : nullptr) < 0 ? -1 : 0;
}

extern "C" ssize_t read(int fd, void* buffer, size_t size) {
    return after_read((*next_read)(fd, buffer, size), fd, buffer, size);
}

extern "C" ssize_t __read_chk(int fd, void* buffer, size_t size, size_t capacity) {
    return after_read((*next_checked_read)(fd, buffer, size, capacity), fd, buffer, size);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(bugprone-reserved-identifier,modernize-avoid-variadic-functions,performance-no-int-to-ptr)

}  // namespace perfcore::preload
