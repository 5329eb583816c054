#include "daemon/server.hpp"

#include <array>

#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include "base/descriptor_passing.hpp"
#include "daemon/rpc/channel.hpp"
#include "daemon/rpc/envelope.hpp"

namespace perfcore::daemon {

class Server::Connection : public std::enable_shared_from_this<Connection> {
public:
    /// Refuses a peer that may not connect, and then leaves the socket with the caller.
    Connection(Server& server, Socket& socket, const Peer& peer, bool is_restored)
        : server_(server),
          uid_(peer.uid),
          channel_(
              std::in_place, server.service_, peer, [this] { on_unasked_work(); },
              is_restored ? -1 : socket.native_handle()),
          socket_(std::move(socket)) {
        channel_->wants_to_send = [this] { send_meanwhile(); };
    }

    unsigned uid() const { return uid_; }
    std::size_t buffered_bytes() const { return channel_->buffered_bytes(); }

    /// Does some work, sends what it can, and arranges to be called again when there is more to do.
    void take_turn() {
        constexpr int steps_per_turn = 32;
        constexpr Duration longest_turn = std::chrono::microseconds{500};
        awaits_turn_ = false;
        if (!channel_) return;
        if (ending_) return close_some_events();

        in_turn_ = true;
        bool has_more = true;
        const Time end = server_.real_clock_.now() + longest_turn;
        for (int steps = 0; has_more && steps < steps_per_turn; ++steps) {
            server_.real_clock_.run_due();
            has_more = step();
            if (has_more && server_.real_clock_.now() >= end) break;
        }
        send();
        channel_->report_losses();
        send();
        in_turn_ = false;

        const bool all_sent = channel_->unsent().empty();
        const bool all_done = input_ended_ && starved_ && all_sent && !channel_->has_job();
        if (broken_ || channel_->dismissed() || all_done) return hang_up();
        if (!all_sent) await_room();
        if (starved_) await_input();
        if (channel_->has_errand()) await_worker();
        if (can_go_on()) await_turn(Queue::Appetite::heavy);
        while (!ending_ && channel_->user_buffers_too_much()) server_.shed_buffers(uid_);
    }

    /// It is empty if the job was dropped while it waited for the worker.
    Errand take_errand() {
        awaits_worker_ = false;
        errand_is_out_ = channel_ && channel_->has_errand();
        return errand_is_out_ ? channel_->take_errand() : nullptr;
    }

    /// Takes the step that follows an errand.
    void resume() {
        errand_is_out_ = starved_ =
            false;  // The line may have been a batch, whose requests are still to come.
        if (!ending_) channel_->continue_job();
    }

    void shed_buffers() {
        if (channel_->shed_line()) return await_turn(Queue::Appetite::light);
        spdlog::warn(
            "Disconnected a client of user {} that had {} bytes waiting, as that user was past "
            "max_buffered_bytes in [limits].",
            uid_, buffered_bytes());
        hang_up();
    }

    /// Null if the connection is ending, and so is not handed over.
    Channel* channel() { return ending_ || broken_ || channel_->dismissed() ? nullptr : &*channel_; }
    int fd() { return socket_.native_handle(); }

    void finish_job() {
        while (!ending_ && channel_->has_job()) channel_->continue_job();
    }

    /// Looks for whatever there may be to do.
    void wake() {
        starved_ = false;
        await_turn(Queue::Appetite::light);
    }

    void close() {
        broken_ = ending_ = true;  // Closing its events can still make samples.
        channel_.reset();
        AsioError ignored;
        std::ignore = socket_.close(ignored);
    }

private:
    // Requests and readings take turns. Returns whether another step could follow.
    bool step() {
        if (waits_for_errand()) return false;
        if (channel_->has_job()) {
            channel_->continue_job();
        } else if (const bool readings_turn = std::exchange(reading_is_next_, !reading_is_next_);
                   (readings_turn && channel_->has_due_reading()) || !can_take_request()) {
            channel_->begin_due_reading();
        } else {
            starved_ = !begin_request() || (!channel_->has_input() && !input_is_long_);
        }
        return can_go_on();
    }

    bool waits_for_errand() const { return errand_is_out_ || channel_->has_errand(); }
    bool can_take_request() const { return !starved_ && !channel_->backed_up(); }
    bool can_go_on() const {
        return channel_->has_job() ? !waits_for_errand() : can_take_request() || channel_->has_due_reading();
    }

    // The socket stays open until the events are closed, so a client can wait for that.
    void hang_up() {
        broken_ = ending_ = true;
        channel_->end();
        close_some_events();
    }

    void close_some_events() {
        if (errand_is_out_) return;
        std::exchange(closing_, true) ? channel_->continue_job() : channel_->begin_closing();
        if (channel_->has_job()) return await_turn(Queue::Appetite::heavy);
        close();
        server_.connections_.erase(shared_from_this());
    }

    // Reads on within a long line, or each few KiB of it could wait behind a whole large reading.
    bool begin_request() {
        constexpr int most_reads = 64;
        for (int reads = 0; !channel_->begin_request(); ++reads) {
            if (awaits_input_ || !input_is_long_ || reads == most_reads) return false;
            receive();
        }
        return true;
    }

    void receive() {
        iovec room{buffer_.data(), buffer_.size()};
        FileDescriptor passed;
        const ssize_t size = receive_with_descriptors(
            socket_.native_handle(), {&room, 1}, {&passed, channel_->passed_leader().is_welcome() ? 1U : 0U},
            MSG_DONTWAIT);
        input_is_long_ = size == std::ssize(buffer_);
        if (size < 0 && errno == EAGAIN) return;
        if (passed) channel_->passed_leader().receive(std::move(passed));
        // A client such as socat stops sending before it reads, and its last line may lack a newline.
        input_ended_ = size <= 0;
        channel_->receive(input_ended_ ? "\n"
                                       : std::string_view(buffer_.data(), static_cast<std::size_t>(size)));
    }

    void await_input() {
        if (input_ended_ || std::exchange(awaits_input_, true)) return;
        socket_.async_wait(Socket::wait_read, [this, self = shared_from_this()](AsioError /*error*/) {
            awaits_input_ = false;
            if (ending_) return;
            starved_ = false;
            receive();
            take_or_await_turn(input_is_long_ ? Queue::Appetite::heavy : Queue::Appetite::light);
        });
    }

    void await_room() {
        if (std::exchange(awaits_room_, true)) return;
        socket_.async_wait(Socket::wait_write, [this, self = shared_from_this()](AsioError /*error*/) {
            awaits_room_ = false;
            take_or_await_turn(Queue::Appetite::heavy);
        });
    }

    void await_turn(Queue::Appetite appetite) {
        if (std::exchange(awaits_turn_, true)) return;
        server_.turns_.add(uid_, shared_from_this(), appetite);
        server_.give_turns_soon();
    }

    void await_worker() {
        if (std::exchange(awaits_worker_, true)) return;
        server_.errands_.add(uid_, shared_from_this(), Queue::Appetite::light);
        server_.start_next_errand();
    }

    // With nobody else waiting, a request is answered at once. Others that are ready in this round of the
    // loop must then queue, which takes another round; a client that has the daemon to itself is spared that.
    void take_or_await_turn(Queue::Appetite appetite) {
        if (server_.giving_turns_) return await_turn(appetite);
        if (std::exchange(server_.last_served_at_once_, this) != this) server_.give_turns_soon();
        take_turn();
    }

    // Giving up descriptors ends their subscription, which must not happen in the middle of other work.
    void send_meanwhile() {
        while (!broken_ && channel_->output().next_descriptors().empty() && send_once()) {
        }
    }

    void send() {
        if (channel_->has_job()) return send_meanwhile();
        while (send_once()) {
        }
    }

    /// Returns false if there is no more to do for now.
    bool send_once() {
        if (broken_ || channel_->unsent().empty()) return false;
        const OutputQueue& output = channel_->output();
        const std::string_view bytes = output.next_bytes();
        const ssize_t size = send_with_descriptors(socket_.native_handle(), bytes.data(), bytes.size(),
                                                   output.next_descriptors());
        if (size >= 0) {
            channel_->mark_sent(static_cast<std::size_t>(size));
        } else if (errno == ETOOMANYREFS) {
            spdlog::warn("Refused user {} a descriptor, as clients have left too many unread.", uid_);
            channel_->give_up_descriptors();
        } else {
            broken_ = errno != EAGAIN;
            return false;
        }
        return true;
    }

    // One long step of the manual clock can make more samples than may be queued, so some go out meanwhile.
    void on_unasked_work() {
        constexpr unsigned notifications_per_send = 8;
        if (ending_) return;
        if (++notifications_ % notifications_per_send == 0) send_meanwhile();
        if (!in_turn_) await_turn(Queue::Appetite::light);
    }

    Server& server_;
    unsigned uid_;
    std::optional<Channel> channel_;
    Socket socket_;
    unsigned notifications_ = 0;
    bool in_turn_ = false;
    bool awaits_input_ = false;
    bool awaits_room_ = false;
    bool awaits_turn_ = false;
    bool awaits_worker_ = false;
    bool errand_is_out_ = false;
    bool reading_is_next_ = false;
    bool starved_ = true;         // No whole request is left.
    bool input_is_long_ = false;  // It is set if the last read filled the buffer.
    bool input_ended_ = false;
    bool broken_ = false;
    bool ending_ = false;
    bool closing_ = false;  // Its job is that of closing the events.
    std::array<char, 4096> buffer_{};
};

Server::Server(asio::io_context& loop, RealClock& real_clock, Service& service, FileDescriptor listener)
    : loop_(loop),
      real_clock_(real_clock),
      service_(service),
      acceptor_(loop, asio::local::stream_protocol(), listener.release()),
      accept_again_(loop) {
    acceptor_.non_blocking(true);
    accept();
}

Server::~Server() { stop(); }

void Server::stop() {
    AsioError ignored;
    std::ignore = acceptor_.close(ignored);
    if (worker_) worker_->join();
    for (const auto& connection : connections_) connection->close();
    connections_.clear();
}

// Asio's own accept could have a client in a handler that is still to run, where a takeover would miss it.
void Server::accept() {
    acceptor_.async_wait(Socket::wait_read, [this](AsioError /*error*/) {
        if (!acceptor_.is_open()) return;
        FileDescriptor socket(::accept4(acceptor_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC));
        const int code = socket || errno == EAGAIN || errno == ECONNABORTED ? 0 : errno;
        const bool was_failing = std::exchange(accept_failing_, code != 0);
        if (code == 0) {
            if (const auto connection = socket ? admit(std::move(socket)) : nullptr) connection->take_turn();
            return accept();
        }
        // Most likely no descriptor is free. The client stays in the kernel's queue until one is.
        if (!was_failing) spdlog::warn("Cannot accept clients for now: {}.", errno_text(code));
        accept_again_.expires_after(std::chrono::milliseconds{100});
        accept_again_.async_wait([this](AsioError /*error*/) { accept(); });
    });
}

std::shared_ptr<Server::Connection> Server::admit(FileDescriptor accepted, const Channel::Saved* saved) {
    Socket socket(loop_, asio::local::stream_protocol(), accepted.release());
    socket.non_blocking(true);
    try {
        const Peer peer = Peer::of(socket.native_handle());
        const auto connection = std::make_shared<Connection>(*this, socket, peer, saved != nullptr);
        spdlog::debug("Accepted pid {} of user {}.", peer.pid, peer.uid);
        return *connections_.insert(connection).first;
    } catch (const Refusal& refusal) {
        spdlog::debug("Refused a client: {}", refusal.what());
        const std::string unsent = saved != nullptr ? saved->output.whole_lines() : "";
        AsioError ignored;
        socket.write_some(asio::buffer(unsent + error_text(nullptr, refusal) + '\n'), ignored);
        return nullptr;
    }
}

void Server::stand_still() {
    standing_still_ = true;
    while (worker_is_busy_) loop_.run_one();
    for (const auto& connection : connections_) connection->finish_job();
}

void Server::go_on() {
    standing_still_ = false;
    start_next_errand();
    for (const auto& connection : connections_) connection->wake();
}

State Server::save(LentDescriptors& lent) {
    EventNumbers numbers;
    State state{.listener = lent.add(acceptor_.native_handle()), .service = service_.save(numbers, lent)};
    state.saved_at = service_.clock().now();
    for (const auto& connection : connections_) {
        if (const Channel* const channel = connection->channel())
            state.connections.push_back({lent.add(connection->fd()), channel->save(numbers, lent)});
    }
    return state;
}

void Server::end_pages() {
    for (const auto& connection : connections_) {
        if (Channel* const channel = connection->channel()) channel->end_pages();
    }
}

void Server::restore(const State& state, ReceivedDescriptors& received) {
    service_.accounts().without_limits([&] {
        Heirs heirs;
        std::vector<std::pair<std::shared_ptr<Connection>, const Channel::Saved*>> admitted;
        for (const auto& [socket, saved] : state.connections) {
            const auto connection = admit(received.take(socket), &saved);
            if (!connection) continue;
            connection->channel()->restore(saved, heirs, received);
            admitted.emplace_back(connection, &saved);
        }
        service_.restore(state.service, heirs, received);
        TaskWatch* const tasks = service_.tasks();
        const auto held =
            tasks != nullptr ? tasks->restore(state.service.tasks, received) : TaskWatch::Held{};
        for (const auto& [connection, saved] : admitted)
            connection->channel()->resume(*saved, connection->fd(), received);
    });
    go_on();
}

// Each round of the loop gives only a few turns, so that whoever has just become ready is soon seen.
void Server::give_turns_soon() {
    if (std::exchange(giving_turns_, true)) return;
    asio::post(acceptor_.get_executor(), [this] {
        constexpr Duration longest_round = std::chrono::microseconds{200};
        const Time end = real_clock_.now() + longest_round;
        while (const auto connection = turns_.next()) {
            (*connection)->take_turn();
            if (real_clock_.now() >= end) break;
        }
        giving_turns_ = false;
        if (!turns_.empty()) give_turns_soon();
    });
}

void Server::start_next_errand() {
    while (!standing_still_ && !worker_is_busy_ && !errands_.empty()) run_errand_of(*errands_.next());
}

// An errand that follows at once keeps the worker, so that no more than one long line is ever held parsed.
void Server::run_errand_of(std::shared_ptr<Connection> connection) {
    Errand errand = standing_still_ ? nullptr : connection->take_errand();
    worker_is_busy_ = errand != nullptr;
    if (!worker_is_busy_) return;
    auto resume = [this, connection = std::move(connection)] {
        if (!acceptor_.is_open()) return;
        connection->resume();
        run_errand_of(connection);
        connection->take_turn();
        start_next_errand();
    };
    if (!worker_) worker_.emplace(1);
    asio::post(*worker_, [loop = acceptor_.get_executor(), errand = std::move(errand),
                          resume = std::move(resume)]() mutable {
        errand();
        asio::post(loop, std::move(resume));
    });
}

// The connection that holds most pays, so that a user's well-behaved ones do not.
void Server::shed_buffers(unsigned uid) {
    std::shared_ptr<Connection> largest;
    for (const auto& each : connections_) {
        if (each->uid() == uid && (!largest || each->buffered_bytes() > largest->buffered_bytes()))
            largest = each;
    }
    largest->shed_buffers();
}

}  // namespace perfcore::daemon
