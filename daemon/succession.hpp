#pragma once

#include <optional>

#include "daemon/server.hpp"
#include "daemon/socket_file.hpp"
#include "daemon/takeover/dialogue.hpp"
#include "daemon/takeover/failed_successors.hpp"

namespace perfcore::daemon {

/// Hands a running daemon's clients to the next, which is either a `perfcored --takeover` or whichever
/// systemd starts. Once that has succeeded the process must end without its destructors, which would stop the
/// events and remove the socket.
class Succession {
public:
    /// `socket_file` is null if the listener was passed to this daemon.
    Succession(Origin origin, Service& service, Server& server, const SocketFile* socket_file, Poller& poller)
        : origin_(std::move(origin)),
          service_(service),
          server_(server),
          socket_file_(socket_file),
          poller_(poller) {}

    void restore(const State& state, ReceivedDescriptors& received);

    /// Answers `takeover`. A successor that came earlier, and has not yet asked for the clients, is dropped.
    Service::Greeting greet();

    // These run the loop themselves, so none of its handlers may call them. They return whether the clients
    // have gone.

    /// Does nothing unless a successor has spoken.
    bool hand_over_if_asked();
    bool leave_with_systemd();

    /// For a daemon that is stopping.
    void drop_successor() { successor_.reset(); }
    bool has_handed_over() const { return has_handed_over_; }

private:
    FileDescriptor pack(LentDescriptors& lent);
    void let_go();

    Origin origin_;
    Service& service_;
    Server& server_;
    const SocketFile* socket_file_;
    Poller& poller_;
    std::optional<Successor> successor_;
    FailedSuccessors failed_{service_.host().kernel, poller_};
    bool has_handed_over_ = false;
};

}  // namespace perfcore::daemon
