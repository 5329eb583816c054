#pragma once

#include <vector>

#include "base/file_descriptor.hpp"

namespace perfcore::daemon {

/// Who was at the other end of a socket when it connected, in the daemon's namespaces.
struct Peer {
    static Peer of(int socket);

    /// Root and the daemon's own user, who need no grant.
    bool is_trusted() const { return uid == 0 || uid == ::geteuid(); }

    int pid = 0;  ///< This is 0 if the peer is outside the daemon's pid namespace
    unsigned uid = 0;
    std::vector<unsigned> groups;  ///< The effective group comes first.
};

}  // namespace perfcore::daemon
