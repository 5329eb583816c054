#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "daemon/rpc/json_text.hpp"
#include "daemon/rpc/line_reader.hpp"
#include "daemon/rpc/output_queue.hpp"
#include "daemon/session/session.hpp"

namespace perfcore::daemon {

/// One client's conversation, as bytes in and bytes out. It takes lines from a LineReader, runs their
/// requests in a Session, and puts the answers in an OutputQueue. What those buffers hold is charged to the
/// user.
///
/// It takes one request at a time, also within a batch, so that its owner can bound both the work of a
/// wake-up and the output that is queued.
class Channel final : private NotificationSink {
public:
    /// Refuses a peer that may not connect. `wants_turn` is called whenever there is something to do unasked,
    /// and may send some output. `socket` is needed only to count a real machine's tasks.
    Channel(Service& service, Peer peer, std::function<void()> wants_turn, int socket = -1);

    void receive(std::string_view bytes);
    bool has_input() const { return input_.size() > 0 || batch_; }
    /// Handles one request. Returns false if no whole one has arrived.
    bool handle_next();
    /// Whether the client must read some answers before more of its requests are handled.
    bool backed_up() const;
    /// Returns false if no reading was due.
    bool push_due_reading() { return session_.push_due_reading(); }
    void report_losses() { session_.handles().report_losses(); }

    const OutputQueue& output() const { return output_; }
    std::string_view unsent() const { return output_.unsent(); }
    void mark_sent(std::size_t bytes);
    /// The kernel will not pass the next descriptors, so their answer becomes a refusal.
    void give_up_descriptors() { session_.unsubscribe(output_.give_up_parcel()); }
    /// Whether the connection is to end, with no wait for the client to read.
    bool dismissed() const { return dismissed_; }

    std::size_t buffered_bytes() const { return buffered_.amount(); }
    bool user_buffers_too_much() const { return account_->buffers_too_much(); }
    /// Refuses the next line if that is most of what is buffered here. Returns false if it is not.
    bool shed_line();

    /// This is called between the parts of a long answer, and may send some output.
    std::function<void()> wants_to_send = [] {};

private:
    void handle_line(LineReader::Line line);
    void answer(std::string_view request_text);
    void count_buffers();

    bool congested() override { return output_.waiting_bytes() >= account_->queue_allowance(); }
    void notify(const char* method, std::string_view params) override;
    void enclose(Enclosure enclosure) override { enclosure_ = std::move(enclosure); }
    void wake() override { wants_turn_(); }
    void dismiss(const Refusal& why) override;

    Service& service_;
    std::function<void()> wants_turn_;
    std::shared_ptr<Account> account_;
    Charge buffered_;
    LineReader input_;
    std::optional<BatchText> batch_;
    OutputQueue output_;
    std::optional<Enclosure> enclosure_;
    bool dismissed_ = false;
    Session session_;  // It is destroyed first, because closing its events can still make samples.
};

}  // namespace perfcore::daemon
