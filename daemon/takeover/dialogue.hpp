#pragma once

// How `perfcored --takeover` and the running daemon agree on which of them serves.
//
//   successor                                   predecessor
//   calls `takeover`                        ->  answers with its Origin, and a socket for the rest
//   opens its devices, and drops privileges     serves on
//   "send"                                  ->  stands still, and answers "state" with a bundle
//   reads it, and touches nothing; "ready"  ->  "yours", after which it never serves again
//   waits, and then serves                      closes its copies of the descriptors, and this socket
//
// Up to "yours" either can fail or be killed, and a predecessor that is alive goes on as if after a stall.
// The successor does nothing without that word, so the two never serve at once.
//
// An event ends only with its last descriptor. So the successor waits for the copies to be closed, and the
// predecessor keeps the socket of one that has failed, to learn when that has exited.

#include <filesystem>
#include <functional>
#include <optional>

#include "daemon/takeover/state.hpp"

namespace perfcore::daemon {

struct Handover {
    /// Refuses one that this release cannot read, or that this process has no room for.
    static Handover unpack(FileDescriptor bundle);

    State state;
    ReceivedDescriptors descriptors;
};

/// The running daemon, as its successor sees it. Whatever goes wrong is a Refusal.
class Predecessor {
public:
    /// Nothing if nobody listens there.
    static std::optional<Predecessor> call(const std::filesystem::path& socket);

    Pid pid() const { return pid_; }
    const Origin& origin() const { return origin_; }
    /// From now on it stands still, until it is told that this daemon is ready or finds it gone.
    Handover ask_for_state() const;
    /// Once this has returned, the clients are this daemon's.
    void take_over() const;

private:
    FileDescriptor socket_;
    Pid pid_{};
    Origin origin_;
};

/// A daemon that has called `takeover`, as the running one sees it.
class Successor {
public:
    Successor(FileDescriptor socket, Poller& poller);
    Successor(const Successor&) = delete;
    Successor& operator=(const Successor&) = delete;

    /// Whether the loop has seen it ask for the state, or go.
    bool has_spoken() const { return has_spoken_; }

    /// Refuses, and tells the successor why, unless the clients are now its. `pack` makes the bundle, and
    /// `let_go` is called just before the last word. The successor serves once this object has gone.
    void hand_over(const std::function<FileDescriptor()>& pack, const std::function<void()>& let_go) const;
    /// Gives up its socket.
    FileDescriptor release();

private:
    FileDescriptor socket_;
    bool has_spoken_ = false;
    std::unique_ptr<Poller::Watch> watch_;
};

}  // namespace perfcore::daemon
