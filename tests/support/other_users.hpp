#pragma once

// Clients and tasks of other users, who exist only as numbers.

#include <functional>
#include <string>
#include <vector>

#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

struct User {
    unsigned uid = 0;
    unsigned gid = uid;
    std::vector<unsigned> groups;
};

inline const User alice{60001};
inline const User bob{60002};

/// For good, and dumpable as after a login. Throws if it cannot.
void become(const User& user);

/// A child process that does as it is told, one step at a time, and is killed at the end.
class Puppet {
public:
    using Step = std::function<void()>;

    /// Returns once the first step is done. `namespaces` are CLONE_NEW flags. A step that calls exec is done.
    explicit Puppet(const std::vector<Step>& steps, int namespaces = 0, int wanted_pid = 0);
    explicit Puppet(const User& user) : Puppet({[&] { become(user); }}) {}
    Puppet(const Puppet&) = delete;
    Puppet& operator=(const Puppet&) = delete;
    ~Puppet() { kill(); }

    int pid() const { return pid_; }
    void step();
    void kill();

private:
    FileDescriptor strings_;
    int pid_ = 0;
};

/// A socket that one process makes and uses, and that another connects and so lends its credentials to.
class Plug {
public:
    /// Lets other users reach the daemon's socket.
    explicit Plug(const TestDaemon& daemon);
    void connect() const;
    Wire wire() { return Wire(std::move(socket_)); }

private:
    std::string path_;
    FileDescriptor socket_;
};

/// A connection from a process of another user.
class UserClient {
public:
    UserClient(const TestDaemon& daemon, const User& user) : UserClient(daemon, [&] { become(user); }) {}
    UserClient(const TestDaemon& daemon, const Puppet::Step& prepare, int namespaces = 0);

    Wire* operator->() { return &wire_; }
    Wire& operator*() { return wire_; }
    int pid() const { return process_.pid(); }

private:
    Plug plug_;
    Puppet process_;
    Wire wire_;
};

/// The command line of a perfcore that talks to this daemon as the unprivileged user 60001. It is a copy,
/// because that user may have no way into the build folder.
inline Words unprivileged_perfcore(const TestDaemon& daemon) {
    namespace fs = std::filesystem;
    const fs::path& folder = daemon.folder().root();
    fs::copy_file(built("perfcore"), folder / "perfcore");
    for (const auto& path : {folder, folder / "perfcore"})
        fs::permissions(path, fs::perms::others_exec, fs::perm_options::add);
    return {"setpriv",          "--reuid=60001",     "--regid=60001", "--clear-groups",
            "--pdeathsig=keep", folder / "perfcore", "--socket",      daemon.socket()};
}

}  // namespace perfcore::testing
