#include "daemon/rpc/channel.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "daemon/rpc/envelope.hpp"
#include "daemon/rpc/methods.hpp"

namespace perfcore::daemon {
namespace {

// Linux holds the descriptors that nobody has yet received against the sender's RLIMIT_NOFILE.
Refusal too_many_in_flight() {
    return {
        ETOOMANYREFS,
        "Cannot pass the page, as clients have left too many unread; try again later, or raise the daemon's "
        "limit on descriptors (ulimit -n, or LimitNOFILE= in its unit)."};
}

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

}  // namespace

Channel::Channel(Service& service, Peer peer, std::function<void()> wants_turn, int socket)
    : service_(service),
      wants_turn_(std::move(wants_turn)),
      account_(service.accounts().of(peer)),
      buffered_(account_->buffered_bytes, 0),
      session_(service, *this, std::move(peer), socket) {}

void Channel::receive(std::string_view bytes) {
    input_.append(bytes);
    count_buffers();
}

bool Channel::handle_next() {
    if (dismissed_) return false;
    bool handled = true;
    if (batch_) {
        answer(batch_->next_request());
        if (batch_->finished()) {
            output_.end_line();
            batch_.reset();
        }
    } else if (const auto line = input_.next(service_.limits().max_line_bytes)) {
        if (line->too_long || !trimmed(line->text).empty()) handle_line(*line);
    } else {
        handled = false;
    }
    input_.tidy();
    count_buffers();
    return handled;
}

void Channel::handle_line(LineReader::Line line) {
    try {
        check_line(line, service_.limits());
        batch_ = BatchText::from(line.text, service_.keep_time);
        if (!batch_) return answer(line.text);
        output_.begin_batch();
    } catch (const Refusal& refusal) {
        output_.add_answer(error_text(nullptr, refusal));
    }
}

void Channel::answer(std::string_view request_text) {
    const Json message = parse_json(request_text, service_.keep_time);
    const Request request(message);
    try {
        if (!request.is_well_formed) {
            throw RpcError(
                RpcCode::invalid_request, EINVAL,
                R"(That is not a JSON-RPC request; send one like {{"jsonrpc":"2.0","id":1,"method":"hello"}}.)");
        }
        std::string start = result_start(request.id);
        const auto write_early = [&](std::string_view part) {
            if (!request.wants_answer) return;
            output_.add_part(std::exchange(start, {}));
            output_.add_part(part);
            wants_to_send();
        };
        const std::string rest =
            call_method(session_, request.method.get_ref<const std::string&>(), request.params, write_early);
        std::optional<OutputQueue::Parcel> parcel;
        if (enclosure_)
            parcel = {*std::exchange(enclosure_, std::nullopt), error_text(request.id, too_many_in_flight())};
        if (request.wants_answer) output_.add_answer(start + rest + '}', std::move(parcel));
    } catch (const Refusal& refusal) {
        if (request.wants_answer) output_.add_answer(error_text(request.id, refusal));
    }
}

// Answers have an allowance of their own, so that a client that is flooded with samples can still stop them.
// A client that does not read can leave only one page's descriptors waiting here.
bool Channel::backed_up() const {
    return output_.has_parcel() || output_.answer_bytes() >= account_->queue_allowance();
}

void Channel::mark_sent(std::size_t bytes) {
    output_.mark_sent(bytes);
    count_buffers();
}

void Channel::count_buffers() {
    buffered_.set(input_.size() + (batch_ ? batch_->size() : 0) + output_.buffered_bytes());
}

bool Channel::shed_line() {
    if (batch_ || input_.size() * 2 <= buffered_bytes() || !input_.next(0)) return false;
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

void Channel::dismiss(const Refusal& why) {
    if (std::exchange(dismissed_, true)) return;
    output_.end_line();
    output_.add_answer(error_text(nullptr, why));
    wants_turn_();
}

}  // namespace perfcore::daemon
