#pragma once

#include <filesystem>

#include "tests/support/other_users.hpp"

namespace perfcore::testing {

/// The command line of a perfcore that talks to this daemon as the unprivileged user 60001. It is a copy,
/// because that user may have no way into the build folder.
inline Words guest_perfcore(const TestDaemon& daemon) {
    namespace fs = std::filesystem;
    const fs::path& folder = daemon.folder().root();
    fs::copy_file(built("perfcore"), folder / "perfcore");
    for (const auto& path : {folder, folder / "perfcore"})
        fs::permissions(path, fs::perms::others_exec, fs::perm_options::add);
    return {"setpriv",          "--reuid=60001",     "--regid=60001", "--clear-groups",
            "--pdeathsig=keep", folder / "perfcore", "--socket",      daemon.socket()};
}

}  // namespace perfcore::testing
