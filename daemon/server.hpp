#pragma once

#include <memory>
#include <optional>
#include <unordered_set>

#include "base/file_descriptor.hpp"
#include "daemon/asio.hpp"
#include "daemon/fair_queue.hpp"
#include "daemon/real_clock.hpp"
#include "daemon/takeover/state.hpp"

namespace perfcore::daemon {

/// Accepts clients and moves their bytes. Each connection gets a short turn at a time, and due timers run
/// between its steps. One worker thread runs the connections' errands, for which users take turns as well.
class Server {
public:
    Server(asio::io_context& loop, RealClock& real_clock, Service& service, FileDescriptor listener);
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server();

    /// Closes the listener and every connection, and with them their events.
    void stop();

    /// Finishes every job, after which the loop must not run unless `go_on` is called.
    void stand_still();
    void go_on();
    bool is_standing_still() const { return standing_still_; }
    /// Fills in all but the origin and the socket's lock. It may refuse.
    State save(LentDescriptors& lent);
    void end_pages();
    /// The service must have no event yet, and its emulated machine be up to date.
    void restore(const State& state, ReceivedDescriptors& received);

private:
    class Connection;
    using Socket = asio::local::stream_protocol::socket;
    using Queue = FairQueue<std::shared_ptr<Connection>>;

    void accept();
    /// Null if the peer is turned away, which is told why.
    std::shared_ptr<Connection> admit(FileDescriptor accepted, const Channel::Saved* saved = nullptr);
    void give_turns_soon();
    void start_next_errand();
    void run_errand_of(std::shared_ptr<Connection> connection);
    void shed_buffers(unsigned uid);

    asio::io_context& loop_;
    RealClock& real_clock_;
    Service& service_;
    asio::local::stream_protocol::acceptor acceptor_;
    asio::steady_timer accept_again_;
    bool accept_failing_ = false;
    std::unordered_set<std::shared_ptr<Connection>> connections_;
    Queue turns_;
    bool giving_turns_ = false;
    const void* last_served_at_once_ = nullptr;
    Queue errands_;
    bool worker_is_busy_ = false;
    bool standing_still_ = false;
    std::optional<asio::thread_pool> worker_;  // A short-lived daemon is spared its cost.
};

}  // namespace perfcore::daemon
