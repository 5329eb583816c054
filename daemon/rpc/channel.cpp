#include "daemon/rpc/channel.hpp"

#include <boost/algorithm/hex.hpp>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "daemon/rpc/envelope.hpp"
#include "daemon/rpc/methods.hpp"

namespace perfcore::daemon {
namespace {

// Linux holds the descriptors that nobody has yet received against the sender's RLIMIT_NOFILE.
Refusal too_many_in_flight() {
    return {ETOOMANYREFS,
            "Cannot pass the descriptor, as clients have left too many unread; try again later, or raise the "
            "daemon's "
            "limit on descriptors (ulimit -n, or LimitNOFILE= in its unit)."};
}

// To parse a longer text, or to free its tree, could take a millisecond. So the worker does both.
bool is_long(std::string_view text) { return text.size() > 16'384; }

void check_line(LineReader::Line line, const Limits& limits) {
    if (line.too_long) {
        throw RpcError(RpcCode::invalid_request, E2BIG,
                       "A line may be at most {} long; split the request or the batch, or raise "
                       "max_line_bytes in [limits].",
                       format_bytes(limits.max_line_bytes));
    }
    if (nests_deeper_than(limits.max_nesting, line.text)) {
        throw RpcError(
            RpcCode::invalid_request, E2BIG,
            "A message may nest at most {} levels deep; flatten it, or raise max_nesting in [limits].",
            limits.max_nesting);
    }
}

Steps<std::string> throw_later(std::exception_ptr error) {
    std::rethrow_exception(error);
    co_return {};
}

Steps<std::string> begin_method(Session& session, const Request& request, const WriteEarly& write_early) try {
    if (!request.is_well_formed) {
        throw RpcError(
            RpcCode::invalid_request, EINVAL,
            R"(That is not a JSON-RPC request; send one like {{"jsonrpc":"2.0","id":1,"method":"hello"}}.)");
    }
    return call_method(session, request.method.get_ref<const std::string&>(), request.params, write_early);
} catch (const Refusal&) {
    return throw_later(std::current_exception());
}

}  // namespace

Channel::Channel(Service& service, Peer peer, std::function<void()> wants_turn, int socket)
    : service_(service),
      wants_turn_(std::move(wants_turn)),
      account_(service.accounts().of(peer)),
      buffered_(account_->buffered_bytes, 0),
      session_(service, *this, std::move(peer), socket) {}

void Channel::receive(std::string_view bytes) {
    input_.append(bytes);
    session_.note_new_requests();
    count_buffers();
}

bool Channel::begin_request() {
    if (dismissed_) return false;
    bool begun = true;
    if (batch_) {
        begin(handle_next_of_batch());
    } else if (const auto line = input_.next(service_.limits().max_line_bytes)) {
        if (line->too_long || !trimmed(line->text).empty()) begin(handle_line(*line));
    } else {
        begun = false;
    }
    input_.tidy();
    count_buffers();
    if (!job_ && !has_input()) passed_leader().drop();
    return begun;
}

bool Channel::begin_due_reading() {
    if (!has_due_reading()) return false;
    begin(session_.push_due_reading());
    return true;
}

void Channel::begin(Steps<> job) {
    job_.emplace(std::move(job));
    continue_job();
}

Errand Channel::take_errand() {
    unparsed_bytes_ = 0;
    count_buffers();
    return job_->take_errand();
}

void Channel::continue_job() {
    if (!job_->step()) {
        job_.reset();
        unparsed_bytes_ = 0;
        if (dismissal_) dismiss(*dismissal_);
    }
    count_buffers();
}

Steps<> Channel::handle_line(LineReader::Line line) {
    const Limits limits = service_.limits();
    const bool needs_worker = !line.too_long && is_long(line.text);
    Json message;
    const auto parse = [&] {
        check_line(line, limits);
        auto batch = BatchText::from(line.text);
        if (!batch) message = parse_json(line.text);
        return batch;
    };
    try {
        if (needs_worker) {
            const std::string kept(line.text);
            line.text = kept;
            unparsed_bytes_ = kept.size();
            batch_ = co_await on_worker(parse);
        } else {
            batch_ = parse();
        }
    } catch (const Refusal& refusal) {
        output_.add_answer(error_text(nullptr, refusal));
        co_return {};
    }
    if (!batch_) co_return co_await answer(std::move(message), needs_worker);
    output_.begin_batch();
    co_return {};
}

Steps<> Channel::handle_next_of_batch() {
    const std::string_view text = batch_->next_request();
    const auto parse = [&] { return parse_json(text); };
    Json message;
    if (is_long(text)) {
        message = co_await on_worker(parse);
    } else {
        message = parse();
    }
    co_await answer(std::move(message), is_long(text));
    if (batch_->finished()) {
        output_.end_line();
        batch_.reset();
    }
    co_return {};
}

Steps<> Channel::answer(Json message, bool needs_worker) {
    const Request request(message);
    std::string start = result_start(request.id);
    const WriteEarly write_early = [&](std::string_view part) {
        if (!request.wants_answer) return;
        output_.add_part(std::exchange(start, {}));
        output_.add_part(part);
        wants_to_send();
    };
    Steps<std::string> work = begin_method(session_, request, write_early);
    if (needs_worker) co_await next_step([&] { message = {}; });

    try {
        const std::string rest = co_await work;
        std::optional<OutputQueue::Parcel> parcel;
        if (enclosure_)
            parcel = {*std::exchange(enclosure_, std::nullopt), error_text(request.id, too_many_in_flight())};
        if (request.wants_answer) output_.add_answer(start + rest + '}', std::move(parcel));
    } catch (const Refusal& refusal) {
        if (request.wants_answer) output_.add_answer(error_text(request.id, refusal));
    }
    co_return {};
}

// Answers have an allowance of their own, so that a client that is flooded with samples can still stop them.
// A client that does not read can leave only one answer's descriptors waiting here.
bool Channel::backed_up() const {
    return output_.has_parcel() || output_.answer_bytes() >= account_->queue_allowance();
}

void Channel::mark_sent(std::size_t bytes) {
    output_.mark_sent(bytes);
    count_buffers();
}

void Channel::count_buffers() {
    buffered_.set(input_.size() + unparsed_bytes_ + (batch_ ? batch_->size() : 0) + output_.buffered_bytes());
}

bool Channel::shed_line() {
    if (unparsed_bytes_ * 2 > buffered_bytes()) {
        job_.reset();
        unparsed_bytes_ = 0;
    } else if (job_ || batch_ || input_.size() * 2 <= buffered_bytes() || !input_.next(0)) {
        return false;
    }
    const RpcError refusal(
        RpcCode::invalid_request, ENOBUFS,
        "That line was dropped, as the connections of one user may have {} waiting in the daemon; finish "
        "their lines and read their replies, or raise max_buffered_bytes in [limits].",
        format_bytes(service_.limits().buffered_bytes()));
    output_.add_answer(error_text(nullptr, refusal));
    input_.tidy();
    count_buffers();
    return true;
}

void Channel::notify(const char* method, std::string_view params) {
    output_.add_notification(method, params);
    count_buffers();
    wants_turn_();
}

void Channel::notify_in_parts(const char* method, std::string_view part, bool is_last) {
    output_.add_notification_part(method, part, is_last);
    count_buffers();
    is_last ? wants_turn_() : wants_to_send();
}

void Channel::dismiss(const Refusal& why) {
    if (job_) dismissal_ = why;
    if (job_ || std::exchange(dismissed_, true)) return;
    output_.end_line();
    output_.add_answer(error_text(nullptr, why));
    wants_turn_();
}

Channel::Saved Channel::save(const EventNumbers& numbers, LentDescriptors& lent) const {
    return {boost::algorithm::hex(std::string(input_.unread())), input_.dropping(),
            batch_ ? batch_->rest() : "", output_.save(lent), session_.save(numbers, lent)};
}

void Channel::restore(const Saved& saved, Heirs& heirs, ReceivedDescriptors& received) {
    input_.append(boost::algorithm::unhex(saved.input_hex));
    if (saved.drops_line) input_.drop_rest_of_line();
    batch_ = BatchText::from(saved.batch);
    output_.restore(saved.output, received);
    session_.handles().restore(saved.session.table, heirs);
    count_buffers();
}

}  // namespace perfcore::daemon
