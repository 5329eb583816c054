#include "daemon/server.hpp"

#include <array>

#include <sys/socket.h>

#include <spdlog/spdlog.h>

#include "daemon/channel.hpp"

namespace perfcore::daemon {

class Server::Connection : public std::enable_shared_from_this<Connection> {
public:
    Connection(Server& server, Socket socket, proto::Peer peer)
        : server_(server),
          socket_(std::move(socket)),
          channel_(std::in_place, server.service_, peer, [this] { on_notification(); }) {}

    /// Handles some requests, sends what it can, and arranges to be called again when there is more to do.
    void take_turn() {
        constexpr int requests_per_turn = 32;
        if (!channel_) return;

        in_turn_ = true;
        bool starved = false;
        for (int handled = 0; handled < requests_per_turn && !starved && !channel_->backed_up(); ++handled) {
            server_.real_clock_.run_due();
            starved = !channel_->handle_next();
        }
        send();
        channel_->report_losses();
        send();
        in_turn_ = false;

        const bool all_sent = channel_->unsent().empty();
        if (broken_ || (input_ended_ && starved && all_sent)) {
            close();
            server_.connections_.erase(shared_from_this());
            return;
        }
        if (!all_sent) await_room();
        if (starved) {
            await_input();
        } else if (!channel_->backed_up()) {
            take_turn_soon();
        }
    }

    void close() {
        broken_ = in_turn_ = true;  // closing its events can still make samples
        channel_.reset();
        AsioError ignored;
        std::ignore = socket_.close(ignored);
    }

private:
    void await_input() {
        if (input_ended_ || std::exchange(awaits_input_, true)) return;
        socket_.async_read_some(
            asio::buffer(buffer_), [this, self = shared_from_this()](AsioError error, std::size_t size) {
                awaits_input_ = false;
                if (!channel_) return;
                // A client such as socat stops sending before it reads, and its last line may lack a newline.
                input_ended_ = error.failed();
                channel_->receive(input_ended_ ? "\n" : std::string_view(buffer_.data(), size));
                take_turn();
            });
    }

    void await_room() {
        if (std::exchange(awaits_room_, true)) return;
        socket_.async_wait(Socket::wait_write, [this, self = shared_from_this()](AsioError /*error*/) {
            awaits_room_ = false;
            take_turn();
        });
    }

    void take_turn_soon() {
        if (std::exchange(awaits_turn_, true)) return;
        asio::post(socket_.get_executor(), [this, self = shared_from_this()] {
            awaits_turn_ = false;
            take_turn();
        });
    }

    void send() {
        while (!broken_ && !channel_->unsent().empty()) {
            AsioError error;
            channel_->mark_sent(socket_.write_some(asio::buffer(channel_->unsent()), error));
            if (error == asio::error::would_block) return;
            broken_ = error.failed();
        }
    }

    // One long step of the manual clock can make more samples than may be queued, so some go out meanwhile.
    void on_notification() {
        constexpr unsigned notifications_per_send = 8;
        if (++notifications_ % notifications_per_send == 0) send();
        if (!in_turn_) take_turn_soon();
    }

    Server& server_;
    Socket socket_;
    std::optional<Channel> channel_;
    std::array<char, 4096> buffer_{};
    unsigned notifications_ = 0;
    bool in_turn_ = false;
    bool awaits_input_ = false;
    bool awaits_room_ = false;
    bool awaits_turn_ = false;
    bool input_ended_ = false;
    bool broken_ = false;
};

Server::Server(asio::io_context& loop, RealClock& real_clock, Service& service, FileDescriptor listener)
    : real_clock_(real_clock),
      service_(service),
      acceptor_(loop, asio::local::stream_protocol(), listener.release()),
      accept_again_(loop) {
    accept();
}

void Server::stop() {
    AsioError ignored;
    std::ignore = acceptor_.close(ignored);
    for (const auto& connection : connections_) connection->close();
    connections_.clear();
}

void Server::accept() {
    acceptor_.async_accept([this](AsioError error, Socket socket) {
        if (!acceptor_.is_open()) return;
        const bool was_failing = std::exchange(accept_failing_, error.failed());
        if (!error) {
            admit(std::move(socket));
            accept();
            return;
        }
        // Most likely no descriptor is free. The client stays in the kernel's queue until one is.
        if (!was_failing) spdlog::warn("Cannot accept clients for now: {}.", error.message());
        accept_again_.expires_after(std::chrono::milliseconds{100});
        accept_again_.async_wait([this](AsioError /*error*/) { accept(); });
    });
}

void Server::admit(Socket socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (::getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
    socket.non_blocking(true);

    if (peer.uid != 0 && peer.uid != ::geteuid()) {
        spdlog::debug("Refused pid {} of user {}.", peer.pid, peer.uid);
        const std::string line = Channel::refusal_line(Refusal(
            EACCES, "Only root and user {} may use this perfcored, and you are user {}; run as one of them.",
            ::geteuid(), peer.uid));
        AsioError ignored;
        socket.write_some(asio::buffer(line), ignored);
        return;
    }
    spdlog::debug("Accepted pid {} of user {}.", peer.pid, peer.uid);
    const auto connection =
        std::make_shared<Connection>(*this, std::move(socket), proto::Peer{peer.pid, peer.uid});
    connections_.insert(connection);
    connection->take_turn();
}

}  // namespace perfcore::daemon
