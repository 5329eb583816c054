#include "daemon/channel.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/base/text.hpp"
#include "daemon/methods.hpp"
#include "proto/json.hpp"

namespace perfcore::daemon {
namespace {

constexpr int deepest_nesting = 32;

// A message can quote a client's bytes, which need not be UTF-8.
std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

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

bool nests_too_deeply(std::string_view line) {
    int depth = 0;
    bool in_string = false;
    for (std::size_t i = 0; i < line.size() && depth <= deepest_nesting; ++i) {
        if (line[i] == '"') {
            in_string = !in_string;
        } else if (in_string) {
            if (line[i] == '\\') ++i;
        } else if (line[i] == '[' || line[i] == '{') {
            ++depth;
        } else if (line[i] == ']' || line[i] == '}') {
            --depth;
        }
    }
    return depth > deepest_nesting;
}

Json parse_line(LineReader::Line line) {
    if (line.too_long)
        refuse_request(Refusal(E2BIG, "A line may be at most 1 MiB long; split the request or the batch."));
    if (nests_too_deeply(line.text))
        refuse_request(Refusal(E2BIG, "A message may nest at most {} levels deep.", deepest_nesting));
    try {
        return Json::parse(line.text);
    } catch (const Json::exception& error) {
        const std::string_view detail = error.what();
        throw RpcError(RpcCode::parse_error,
                       Refusal(EINVAL, "That line is not JSON ({}); send one whole message a line.",
                               detail.substr(detail.find("] ") + 2, 200)));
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

struct Channel::Batch {
    explicit Batch(Json all) : requests(std::move(all)) {}
    Json requests;
    std::size_t next = 0;
    bool line_begun = false;
};

Channel::Channel(Service& service, proto::Peer peer, std::function<void()> on_notification)
    : service_(service),
      on_notification_(std::move(on_notification)),
      session_(std::make_unique<Session>(service, static_cast<Outlet&>(*this), peer)) {}

Channel::~Channel() = default;

std::string Channel::refusal_line(const Refusal& refusal) { return error_reply(nullptr, refusal) + '\n'; }

bool Channel::handle_next() {
    if (batch_) {
        continue_batch();
        return true;
    }
    const auto line = input_.next();
    if (line && (line->too_long || !trimmed(line->text).empty())) handle_line(*line);
    return line.has_value();
}

void Channel::handle_line(LineReader::Line line) {
    Json message;
    try {
        message = parse_line(line);
    } catch (const Refusal& refusal) {
        reply(refusal_line(refusal));
        return;
    }
    if (message.is_array() && !message.empty()) {
        batch_ = std::make_unique<Batch>(std::move(message));
    } else if (const std::string text = answer(message); !text.empty()) {
        reply(text + '\n');
    }
}

void Channel::continue_batch() {
    if (const std::string text = answer(batch_->requests[batch_->next++]); !text.empty()) {
        reply(std::exchange(batch_->line_begun, true) ? "," : "[");
        reply(text);
    }
    if (batch_->next < batch_->requests.size()) return;
    if (batch_->line_begun) reply("]\n");
    batch_.reset();
    output_ += std::exchange(held_, {});
}

// Empty for a well-formed request with no id, which gets no answer even if it is refused.
std::string Channel::answer(const Json& request) {
    const Json& id = member_of(request, "id");
    bool wants_answer = true;
    try {
        check_request(request);
        wants_answer = request.contains("id");
        const Json result = call_method(*session_, request["method"].get_ref<const std::string&>(),
                                        member_of(request, "params"));
        return wants_answer
                   ? fmt::format(R"({{"jsonrpc":"2.0","id":{},"result":{}}})", text_of(id), text_of(result))
                   : "";
    } catch (const Refusal& refusal) {
        return wants_answer ? error_reply(is_valid_id(id) ? id : Json(), refusal) : "";
    }
}

void Channel::reply(std::string_view text) {
    output_ += text;
    reply_bytes_ahead_ += text.size();
}

// Replies have an allowance of their own, so that a client that is flooded with samples can still stop them.
bool Channel::backed_up() const { return reply_bytes_ahead_ >= service_.settings().max_queued_bytes; }

bool Channel::congested() { return unsent().size() + held_.size() >= service_.settings().max_queued_bytes; }

void Channel::mark_sent(std::size_t bytes) {
    reply_bytes_ahead_ -= std::min(reply_bytes_ahead_, bytes);
    sent_ += bytes;
    if (sent_ * 2 >= output_.size()) output_.erase(0, std::exchange(sent_, 0));
}

void Channel::notify(const proto::Reading& reading) { queue_notification("reading", reading); }
void Channel::notify(const proto::Sample& sample) { queue_notification("sample", sample); }
void Channel::notify(const proto::Lost& lost) { queue_notification("lost", lost); }

void Channel::queue_notification(const char* method, const Json& params) {
    std::string& queue = batch_ && batch_->line_begun ? held_ : output_;
    queue += fmt::format(R"({{"jsonrpc":"2.0","method":"{}","params":{}}})", method, text_of(params));
    queue += '\n';
    on_notification_();
}

}  // namespace perfcore::daemon
