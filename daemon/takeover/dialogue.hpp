#pragma once

// How `perfcored --takeover` and the running daemon agree on which of them serves.
//
//   successor                                   predecessor
//   calls `takeover`                        ->  answers with its Origin, and a socket for the rest
//   opens its devices, and drops privileges     serves on
//   "send"                                  ->  stands still, and answers "state" with a bundle
//   reads it, and touches nothing; "ready"  ->  "yours", after which it never serves again
//
// Up to "yours" either can fail or be killed, and a predecessor that is alive goes on as if after a stall.
// The successor does nothing without that word, so the two never serve at once.

#include <filesystem>
#include <functional>
#include <optional>

#include "daemon/takeover/state.hpp"

namespace perfcore::daemon {

struct Handover {
    /// Refuses one that this release cannot read.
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
    /// Once this has returned, the clients are this daemon's.
    Handover take_over() const;

private:
    FileDescriptor socket_;
    Pid pid_{};
    Origin origin_;
};

/// A daemon that has called `takeover`, as the running one sees it.
class Successor {
public:
    /// `on_word` is called once it has asked for the state, or has gone.
    Successor(FileDescriptor socket, Poller& poller, std::function<void()> on_word);

    /// Refuses, and tells the successor why, unless the clients are now its. `pack` makes the bundle, and
    /// `let_go` is called just before the last word.
    void hand_over(const std::function<FileDescriptor()>& pack, const std::function<void()>& let_go) const;

private:
    FileDescriptor socket_;
    std::unique_ptr<Poller::Watch> watch_;
};

}  // namespace perfcore::daemon
