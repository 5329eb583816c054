#include "daemon/access/peer.hpp"

#include <sys/socket.h>

#include "base/error.hpp"

namespace perfcore::daemon {

Peer Peer::of(int socket) {
    const auto check = [](int result) {
        if (result == 0) return;
        throw Refusal(EACCES, "The kernel did not say who you are ({}); let the daemon call getsockopt.",
                      errno_text(errno));
    };
    ucred credentials{};
    socklen_t size = sizeof credentials;
    check(::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size));

    size = 0;
    ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);  // This call only learns the size.
    std::vector<unsigned> groups(1 + size / sizeof(gid_t), credentials.gid);
    check(::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data() + 1, &size));
    return {credentials.pid, credentials.uid, std::move(groups)};
}

}  // namespace perfcore::daemon
