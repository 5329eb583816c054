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
/// It does one job at a time: a request, also one of a batch, or a subscription's reading, or at the end the
/// closing of its events. So only that job can close a handle. Most jobs take one step, and its owner gives a
/// longer one its further steps and runs its errands.
class Channel final : private NotificationSink {
public:
    struct Saved {
        std::string input_hex;  ///< It need not be text.
        bool drops_line = false;
        std::string batch;
        OutputQueue::Saved output;
        Session::Saved session;
    };

    /// Refuses a peer that may not connect. `wants_turn` is called whenever there is something to do unasked,
    /// and may send some output. `socket` is needed only to count a real machine's tasks.
    Channel(Service& service, Peer peer, std::function<void()> wants_turn, int socket = -1);

    void receive(std::string_view bytes);
    /// For a descriptor that comes with the bytes.
    PassedLeader& passed_leader() { return session_.passed_leader(); }
    bool has_input() const { return input_.size() > 0 || batch_; }
    bool has_due_reading() const { return !dismissed_ && session_.has_due_reading(); }
    /// Whether the client must read some answers before more of its requests are handled.
    bool backed_up() const;

    // While there is no job, each of these takes the first step of one, or returns false if there is none.
    bool begin_request();
    bool begin_due_reading();

    bool has_job() const { return job_.has_value(); }
    bool has_errand() const { return job_ && job_->has_errand(); }
    /// It must have been run before the next step. One that nobody takes is run by that step.
    Errand take_errand();
    void continue_job();

    /// Stops charging for the buffers of a connection that is to end.
    void end() { buffered_ = {}; }
    /// Drops any job, whose errand must not be out, for that of closing the events.
    void begin_closing() { begin(session_.close_all()); }

    void report_losses() { session_.handles().report_losses(); }

    const OutputQueue& output() const { return output_; }
    std::string_view unsent() const { return output_.unsent(); }
    void mark_sent(std::size_t bytes);
    /// The kernel will not pass the next descriptors, so their answer becomes a refusal.
    void give_up_descriptors() {
        if (const auto subscription = output_.give_up_parcel()) session_.unsubscribe(*subscription);
    }
    /// Whether the connection is to end, with no wait for the client to read.
    bool dismissed() const { return dismissed_; }

    std::size_t buffered_bytes() const { return buffered_.amount(); }
    bool user_buffers_too_much() const { return account_->buffers_too_much(); }
    /// Refuses the next line if that is most of what is buffered here. Returns false if it is not.
    bool shed_line();

    /// Only while there is no job.
    Saved save(const EventNumbers& numbers, LentDescriptors& lent) const;
    /// `resume` must follow, once the core has given `heirs` their events.
    void restore(const Saved& saved, Heirs& heirs, ReceivedDescriptors& received);
    void resume(const Saved& saved, int socket, ReceivedDescriptors& received) {
        session_.resume(saved.session, socket, received);
    }
    /// Tells the readers of its pages that they are no longer kept.
    void end_pages() { session_.unsubscribe_all(); }

    /// This is called between the parts of a long answer, and may send some output.
    std::function<void()> wants_to_send = [] {};

private:
    void begin(Steps<> job);
    Steps<> handle_line(LineReader::Line line);
    Steps<> handle_next_of_batch();
    Steps<> answer(Json message, bool needs_worker);
    void count_buffers();

    bool congested() override { return output_.waiting_bytes() >= account_->queue_allowance(); }
    void notify(const char* method, std::string_view params) override;
    void notify_in_parts(const char* method, std::string_view part, bool is_last) override;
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
    std::size_t unparsed_bytes_ = 0;    // of a long line that waits for the worker
    std::optional<Refusal> dismissal_;  // It waits for the end of the job, which may have begun a line.
    bool dismissed_ = false;
    Session session_;  // Closing its events can still make samples, so it goes before the buffers.
    std::optional<Job> job_;
};

}  // namespace perfcore::daemon
