#pragma once

#include <memory>
#include <unordered_set>

#include "core/base/file_descriptor.hpp"
#include "daemon/asio.hpp"
#include "daemon/real_clock.hpp"
#include "daemon/service.hpp"

namespace perfcore::daemon {

/// Accepts clients and moves their bytes. Each connection gets a short turn at a time.
class Server {
public:
    Server(asio::io_context& loop, RealClock& real_clock, Service& service, FileDescriptor listener);
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server() { stop(); }

    /// Closes the listener and every connection, and with them their events.
    void stop();

private:
    class Connection;
    using Socket = asio::local::stream_protocol::socket;

    void accept();
    void admit(Socket socket);

    RealClock& real_clock_;
    Service& service_;
    asio::local::stream_protocol::acceptor acceptor_;
    asio::steady_timer accept_again_;
    bool accept_failing_ = false;
    std::unordered_set<std::shared_ptr<Connection>> connections_;
};

}  // namespace perfcore::daemon
