#pragma once

#include <vector>

#include "base/file_descriptor.hpp"

namespace perfcore::daemon {

/// Who was at the other end of a socket when it connected, in the daemon's namespaces.
struct Peer {
    static Peer of(int socket);

    /// Root and the daemon's own user, who need no grant.
    bool is_trusted() const { return uid == 0 || uid == ::geteuid(); }

    int pid = 0;  ///< 0 if it is outside the daemon's pid namespace
    unsigned uid = 0;
    std::vector<unsigned> groups;  ///< the effective one first
};

}  // namespace perfcore::daemon
