#pragma once

#include <array>
#include <cerrno>
#include <string>
#include <vector>

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"

namespace perfcore {

/// The result of a system call, unless it failed.
inline int checked(int result, std::string_view doing) {
    if (const int code = errno; result < 0) throw Refusal(code, "Cannot {}: {}.", doing, errno_text(code));
    return result;
}

/// Both ends of a channel to a child. Unlike a pipe, it can be written without risking SIGPIPE.
inline std::array<FileDescriptor, 2> make_channel() {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
    return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

/// The argv of exec, which points into `words`.
inline std::vector<char*> argument_vector(std::vector<std::string>& words) {
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (auto& word : words) pointers.push_back(word.data());
    pointers.push_back(nullptr);
    return pointers;
}

/// Waits for a child to end, and returns its wait status.
inline int reap(pid_t child, rusage* usage = nullptr) {
    int status = 0;
    while (wait4(child, &status, 0, usage) < 0 && errno == EINTR) {
    }
    return status;
}

}  // namespace perfcore
