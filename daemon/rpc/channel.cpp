#include "daemon/rpc/channel.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "daemon/rpc/methods.hpp"
#include "proto/json.hpp"

namespace perfcore::daemon {
namespace {

using proto::text_of;

std::string error_reply(const Json& id, const Refusal& refusal) {
    const auto* malformed = dynamic_cast<const RpcError*>(&refusal);
    Json error{{"code", malformed != nullptr ? malformed->rpc_code() : RpcCode::refused},
               {"message", refusal.what()},
               {"data", {{"errno", errno_name(refusal.code())}}}};
    if (dynamic_cast<const events::UnsupportedEvent*>(&refusal) != nullptr)
        error["data"]["unsupported"] = true;
    return fmt::format(R"({{"jsonrpc":"2.0","id":{},"error":{}}})", text_of(id), text_of(error));
}

[[noreturn]] void refuse_request(const Refusal& refusal) {
    throw RpcError(RpcCode::invalid_request, refusal);
}

// Linux holds the descriptors that nobody has yet received against the sender's RLIMIT_NOFILE.
Refusal too_many_in_flight() {
    return {
        ETOOMANYREFS,
        "Cannot pass the page, as clients have left too many unread; try again later, or raise the daemon's "
        "limit on descriptors (ulimit -n, or LimitNOFILE= in its unit)."};
}

void check_line(LineReader::Line line, const Limits& limits) {
    if (line.too_long) {
        refuse_request(Refusal(E2BIG,
                               "A line may be at most {} long; split the request or the batch, or raise "
                               "max_line_bytes in [limits].",
                               format_bytes(limits.max_line_bytes)));
    }
    if (nests_deeper_than(limits.max_nesting, line.text)) {
        refuse_request(Refusal(
            E2BIG, "A message may nest at most {} levels deep; flatten it, or raise max_nesting in [limits].",
            limits.max_nesting));
    }
}

const Json& member_of(const Json& request, const char* name) {
    static const Json none;
    const auto found = request.find(name);
    return found != request.end() ? *found : none;
}

bool is_valid_id(const Json& id) { return id.is_null() || id.is_string() || id.is_number(); }

void check_request(const Json& request) {
    if (member_of(request, "jsonrpc") != "2.0" || !member_of(request, "method").is_string() ||
        !is_valid_id(member_of(request, "id"))) {
        refuse_request(Refusal(
            EINVAL,
            R"(That is not a JSON-RPC request; send one like {{"jsonrpc":"2.0","id":1,"method":"hello"}}.)"));
    }
}

}  // namespace

Channel::Channel(Service& service, Peer peer, std::function<void()> wants_turn, int socket)
    : service_(service),
      wants_turn_(std::move(wants_turn)),
      account_(service.accounts().of(peer)),
      buffered_(account_->buffered_bytes, 0),
      session_(std::make_unique<Session>(service, static_cast<NotificationSink&>(*this), std::move(peer),
                                         socket)) {}

Channel::~Channel() = default;

std::string Channel::refusal_line(const Refusal& refusal) { return error_reply(nullptr, refusal) + '\n'; }

void Channel::receive(std::string_view bytes) {
    input_.append(bytes);
    count_buffers();
}

bool Channel::handle_next() {
    if (dismissed_) return false;
    bool handled = true;
    if (batch_) {
        continue_batch();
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
    if (const auto read = line.too_long ? std::nullopt : PlainRead::from(line.text)) return answer(*read);
    try {
        check_line(line, service_.limits());
        batch_ = BatchText::from(line.text, service_.keep_time);
        if (!batch_ && answer(parse_json(line.text, service_.keep_time), "")) reply("\n");
    } catch (const Refusal& refusal) {
        reply(refusal_line(refusal));
    }
}

void Channel::continue_batch() {
    const Json request = parse_json(batch_->next_request(), service_.keep_time);
    if (answer(request, line_begun_ ? "," : "[")) line_begun_ = true;
    if (!batch_->finished()) return;
    end_line("]\n");
    batch_.reset();
}

// False for a well-formed request with no id, which gets no answer even if it is refused.
bool Channel::answer(const Json& request, std::string_view prefix) {
    const Json& id = member_of(request, "id");
    bool wants_answer = true;
    try {
        check_request(request);
        wants_answer = request.contains("id");
        const std::string result = call_method(*session_, request["method"].get_ref<const std::string&>(),
                                               member_of(request, "params"));
        auto enclosure = std::exchange(offered_, std::nullopt);
        if (!wants_answer) return false;
        reply(prefix);
        const std::size_t before = unsent().size();
        begin_result(text_of(id));
        reply(result);
        reply("}");
        if (enclosure)
            parcel_ = {std::move(*enclosure), before, unsent().size() - before,
                       error_reply(id, too_many_in_flight())};
    } catch (const Refusal& refusal) {
        if (wants_answer) reply(std::string(prefix) + error_reply(is_valid_id(id) ? id : Json(), refusal));
    }
    return wants_answer;
}

// The client reads the start of a long answer while the rest is being written.
void Channel::answer(const PlainRead& read) {
    service_.core().notice_changes();
    OpenEvents events;
    try {
        events = session_->events(read.handles, read.reach);
    } catch (const Refusal& refusal) {
        return reply(error_reply(read.id, refusal) + '\n');
    }
    const auto write = [&](std::string_view part) {
        if (!std::exchange(line_begun_, true)) begin_result(fmt::format_int(read.id).c_str());
        reply(part);
    };
    write(session_->read(events, [&](std::string_view part) {
        write(part);
        wants_to_send();
    }));
    end_line("}\n");
}

void Channel::begin_result(std::string_view id) {
    reply(R"({"jsonrpc":"2.0","id":)");
    reply(id);
    reply(R"(,"result":)");
}

void Channel::end_line(std::string_view text) {
    if (std::exchange(line_begun_, false)) reply(text);
    output_ += std::exchange(held_, {});
}

void Channel::reply(std::string_view text) {
    output_ += text;
    reply_bytes_ahead_ += text.size();
}

// Once a user has half of what it may buffer, only those of its connections that are being read go on.
std::size_t Channel::allowance() const {
    constexpr std::size_t trickle = 4096;
    const Limits& limits = service_.limits();
    return account_->buffered_bytes * 2 > limits.buffered_bytes() ? trickle : limits.max_queued_bytes;
}

// Replies have an allowance of their own, so that a client that is flooded with samples can still stop them.
// One that does not read can leave only one descriptor waiting here.
bool Channel::backed_up() const { return parcel_ || reply_bytes_ahead_ >= allowance(); }

bool Channel::congested() { return unsent().size() + held_.size() >= allowance(); }

std::string_view Channel::next_to_send() const {
    return parcel_ && parcel_->bytes_before > 0 ? unsent().substr(0, parcel_->bytes_before) : unsent();
}

const Enclosure* Channel::enclosure() const {
    return parcel_ && parcel_->bytes_before == 0 ? &parcel_->enclosure : nullptr;
}

void Channel::give_up_enclosure() {
    const Parcel parcel = *std::exchange(parcel_, std::nullopt);
    session_->unsubscribe(parcel.enclosure.subscription);
    output_.replace(sent_, parcel.bytes, parcel.refusal);
}

void Channel::mark_sent(std::size_t bytes) {
    if (parcel_ && bytes <= parcel_->bytes_before) {
        parcel_->bytes_before -= bytes;
    } else {
        parcel_.reset();
    }
    reply_bytes_ahead_ -= std::min(reply_bytes_ahead_, bytes);
    sent_ += bytes;
    compact(output_, sent_);
    count_buffers();
}

void Channel::count_buffers() {
    buffered_.set(input_.size() + (batch_ ? batch_->size() : 0) + output_.size() + held_.size());
}

bool Channel::user_buffers_too_much() const {
    return account_->buffered_bytes > service_.limits().buffered_bytes();
}

bool Channel::shed_line() {
    if (batch_ || input_.size() * 2 <= buffered_bytes() || !input_.next(0)) return false;
    reply(refusal_line(RpcError(
        RpcCode::invalid_request,
        Refusal(
            ENOBUFS,
            "That line was dropped, as the connections of one user may have {} waiting in the daemon; finish "
            "their lines and read their replies, or raise max_buffered_bytes in [limits].",
            format_bytes(service_.limits().buffered_bytes())))));
    input_.tidy();
    count_buffers();
    return true;
}

void Channel::notify(const char* method, std::string_view params) {
    std::string& queue = line_begun_ ? held_ : output_;
    queue += fmt::format(R"({{"jsonrpc":"2.0","method":"{}","params":{}}})", method, params);
    queue += '\n';
    count_buffers();
    wants_turn_();
}

void Channel::dismiss(const Refusal& why) {
    if (std::exchange(dismissed_, true)) return;
    if (std::exchange(line_begun_, false)) reply("]\n");
    reply(refusal_line(why));
    wants_turn_();
}

}  // namespace perfcore::daemon
