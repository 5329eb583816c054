#pragma once

// Passes file descriptors over a Unix socket. Both calls return what sendmsg or recvmsg does. Sending uses
// only the C library and allocates nothing, because the preload library does it inside other programs.

#include <cstring>
#include <span>
#include <vector>

#include <sys/socket.h>

#include "base/file_descriptor.hpp"

namespace perfcore {

constexpr std::size_t most_passed_descriptors = 8;

/// The `descriptors`, of which there may be none or up to `most_passed_descriptors`, go with the first byte.
inline ssize_t send_with_descriptors(int socket, const void* bytes, std::size_t size,
                                     std::span<const int> descriptors) {
    if (descriptors.empty()) return ::send(socket, bytes, size, MSG_NOSIGNAL);
    alignas(cmsghdr) char control[CMSG_SPACE(most_passed_descriptors * sizeof(int))] = {};
    iovec body{const_cast<void*>(bytes), size};
    const msghdr message{.msg_iov = &body,
                         .msg_iovlen = 1,
                         .msg_control = control,
                         .msg_controllen = CMSG_SPACE(descriptors.size_bytes())};
    cmsghdr* const rights = CMSG_FIRSTHDR(&message);
    *rights = {
        .cmsg_len = CMSG_LEN(descriptors.size_bytes()), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
    return ::sendmsg(socket, &message, MSG_NOSIGNAL);
}

/// Adds the descriptors that came with the bytes to `descriptors`.
inline ssize_t receive_with_descriptors(int socket, iovec room, int flags,
                                        std::vector<FileDescriptor>& descriptors) {
    alignas(cmsghdr) char control[CMSG_SPACE(most_passed_descriptors * sizeof(int))] = {};
    msghdr message{
        .msg_iov = &room, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    const ssize_t size = ::recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    if (size <= 0) return size;

    for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr; part = CMSG_NXTHDR(&message, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
        for (std::size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
            int passed = -1;
            std::memcpy(&passed, CMSG_DATA(part) + at, sizeof passed);
            descriptors.emplace_back(passed);
        }
    }
    return size;
}

}  // namespace perfcore
