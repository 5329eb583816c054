#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace perfcore::daemon {

struct RunAs {
    std::string name;
    uid_t uid = 0;
    gid_t gid = 0;
};

/// The user that `[daemon] user` names. Refuses one that does not exist.
RunAs user_to_run_as(const std::string& name);

/// A capability that is kept only if something fails without it and works with it.
struct Need {
    int capability = 0;
    std::function<bool()> works;  ///< if empty, the capability is always kept
    std::string warning;          ///< if it is kept: why, and how to do without it
};

struct Privileges {
    std::optional<RunAs> user;
    /// Joined if the daemon is allowed to, and does not stay root.
    std::optional<gid_t> extra_group;
    /// Each is tried with what the earlier ones kept.
    std::vector<Need> needs;
};

/// Gives up everything else for good. Capabilities belong to threads, so this must precede the second thread,
/// which then inherits the result.
void drop_privileges(const Privileges& wanted);

/// Such as "user 998 with cap_perfmon".
std::string describe_privileges();

}  // namespace perfcore::daemon
