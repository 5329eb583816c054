#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/rpc/json_text.hpp"
#include "daemon/rpc/line_reader.hpp"
#include "daemon/rpc/params.hpp"
#include "daemon/session/session.hpp"

namespace perfcore::daemon {

/// JSON-RPC 2.0 for one client, as bytes in and bytes out. It takes one request at a time, also within a
/// batch, so that its owner can bound both the work of a wake-up and the output that is queued.
class Channel final : private NotificationSink {
public:
    /// Refuses a peer that may not connect. `wants_turn` is called whenever there is something to do unasked,
    /// and may send some output. `socket` is needed only to count a real machine's tasks.
    Channel(Service& service, Peer peer, std::function<void()> wants_turn, int socket = -1);
    ~Channel() override;

    void receive(std::string_view bytes);
    bool has_input() const { return input_.size() > 0 || batch_; }
    /// Handles one request. False if there is no whole one.
    bool handle_next();
    /// Whether the client must read some replies before more of its requests are handled.
    bool backed_up() const;
    /// False if none was due.
    bool push_due_reading() { return session_->push_due_reading(); }
    void report_losses() { session_->report_losses(); }

    std::string_view unsent() const { return std::string_view(output_).substr(sent_); }
    /// The part of that which can go in one call, and the descriptors that must go with it, if any.
    std::string_view next_to_send() const;
    const Enclosure* enclosure() const;
    void mark_sent(std::size_t bytes);
    /// The kernel will not pass the enclosure, so its answer becomes a refusal.
    void give_up_enclosure();
    /// Whether the connection is to end, with no wait for the client to read.
    bool dismissed() const { return dismissed_; }

    std::size_t buffered_bytes() const { return buffered_.amount(); }
    bool user_buffers_too_much() const;
    /// Refuses the next line if that is most of what is buffered here. False if it is not.
    bool shed_line();

    /// The line with which a connection is turned away.
    static std::string refusal_line(const Refusal& refusal);

private:
    /// An answer in the output that has an enclosure.
    struct Parcel {
        Enclosure enclosure;
        std::size_t bytes_before = 0;
        std::size_t bytes = 0;
        std::string refusal;
    };

    void handle_line(LineReader::Line line);
    void continue_batch();
    bool answer(const Json& request, std::string_view prefix);
    void begin_result(std::string_view id);
    void end_line(std::string_view text);
    void reply(std::string_view text);
    std::size_t allowance() const;
    void count_buffers();

    bool congested() override;
    void notify(const char* method, std::string_view params) override;
    void enclose(Enclosure enclosure) override { offered_ = std::move(enclosure); }
    void wake() override { wants_turn_(); }
    void dismiss(const Refusal& why) override;

    Service& service_;
    std::function<void()> wants_turn_;
    std::shared_ptr<Account> account_;
    Charge buffered_;
    LineReader input_;
    std::optional<BatchText> batch_;
    bool line_begun_ = false;  // by a batch or a long read
    bool dismissed_ = false;
    std::string output_;
    std::optional<Enclosure> offered_;  // by the present request
    std::optional<Parcel> parcel_;
    std::size_t sent_ = 0;
    std::size_t reply_bytes_ahead_ = 0;
    std::string held_;  // notifications that must wait for the end of that line
    std::unique_ptr<Session> session_;
};

}  // namespace perfcore::daemon
