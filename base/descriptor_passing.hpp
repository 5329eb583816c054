#pragma once

// Passes file descriptors over a Unix socket. Both calls return what sendmsg or recvmsg does. They use only
// the C library and allocate nothing, because the preload library makes them inside other programs.

#include <cstring>
#include <span>

#include <sys/socket.h>

#include "base/file_descriptor.hpp"

namespace perfcore {

/// Linux's SCM_MAX_FD.
constexpr std::size_t most_passed_descriptors = 253;

/// The `descriptors`, of which there may be none or up to `most_passed_descriptors`, go with the first byte.
inline ssize_t send_with_descriptors(int socket, const void* bytes, std::size_t size,
                                     std::span<const int> descriptors, int flags = 0) {
    if (descriptors.empty()) return ::send(socket, bytes, size, flags | MSG_NOSIGNAL);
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
    return ::sendmsg(socket, &message, flags | MSG_NOSIGNAL);
}

/// Fills `descriptors`, from its start, with those that came with the bytes. The kernel drops any more.
inline ssize_t receive_with_descriptors(int socket, std::span<iovec> room,
                                        std::span<FileDescriptor> descriptors, int flags = 0) {
    alignas(cmsghdr) char control[CMSG_SPACE(most_passed_descriptors * sizeof(int))];
    msghdr message{.msg_iov = room.data(),
                   .msg_iovlen = room.size(),
                   .msg_control = control,
                   .msg_controllen = CMSG_LEN(descriptors.size() * sizeof(int))};
    const ssize_t size = ::recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    cmsghdr* const rights = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
    if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return size;

    for (std::size_t nth = 0; CMSG_LEN(nth * sizeof(int)) < rights->cmsg_len; ++nth) {
        int passed = -1;
        std::memcpy(&passed, CMSG_DATA(rights) + (nth * sizeof passed), sizeof passed);
        descriptors[nth] = FileDescriptor(passed);
    }
    return size;
}

}  // namespace perfcore
