#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/line_reader.hpp"
#include "daemon/params.hpp"
#include "daemon/session.hpp"

namespace perfcore::daemon {

/// JSON-RPC 2.0 for one client, as bytes in and bytes out. It takes one request at a time, also within a
/// batch, so that its owner can bound both the work of a wake-up and the output that is queued.
class Channel final : private Outlet {
public:
    /// `on_notification` is called whenever output has been queued unasked. It may send some.
    Channel(Service& service, proto::Peer peer, std::function<void()> on_notification);
    ~Channel() override;

    void receive(std::string_view bytes) { input_.append(bytes); }
    /// Handles one request. False if there is no whole one.
    bool handle_next();
    /// Whether the client must read some replies before more of its requests are handled.
    bool backed_up() const;

    std::string_view unsent() const { return std::string_view(output_).substr(sent_); }
    void mark_sent(std::size_t bytes);
    void report_losses() { session_->report_losses(); }

    /// The line with which a connection is turned away.
    static std::string refusal_line(const Refusal& refusal);

private:
    struct Batch;

    void handle_line(LineReader::Line line);
    void continue_batch();
    std::string answer(const Json& request);
    void reply(std::string_view text);

    bool congested() override;
    void notify(const proto::Reading& reading) override;
    void notify(const proto::Sample& sample) override;
    void notify(const proto::Lost& lost) override;
    void queue_notification(const char* method, const Json& params);

    Service& service_;
    std::function<void()> on_notification_;
    LineReader input_;
    std::unique_ptr<Batch> batch_;
    std::string output_;
    std::size_t sent_ = 0;
    std::size_t reply_bytes_ahead_ = 0;
    std::string held_;  // notifications that must wait for the end of a batch's line
    std::unique_ptr<Session> session_;
};

}  // namespace perfcore::daemon
