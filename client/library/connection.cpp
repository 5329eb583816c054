#include "client/library/connection.hpp"

#include "core/base/text.hpp"
#include "proto/append.hpp"

namespace perfcore::client {
namespace {

static_assert(Stream::padding >= simdjson::SIMDJSON_PADDING);

int errno_named(std::string_view name) {
    for (int code = 1; code <= EHWPOISON; ++code) {
        if (errno_name(code) == name) return code;
    }
    return EIO;
}

template <typename T>
T value_or(simdjson::simdjson_result<simdjson::dom::element> json, T otherwise) {
    T value{};
    return json.get(value) == simdjson::SUCCESS ? value : otherwise;
}

Error refusal_in(simdjson::dom::element error) {
    return {errno_named(value_or(error["data"]["errno"], std::string_view())),
            std::string(error["message"].get_string().value()), value_or(error["data"]["unsupported"], false)};
}

}  // namespace

Connection::Connection(std::string path, std::chrono::milliseconds patience)
    : path_(std::move(path)), stream_(path_, patience) {}

void Connection::ask(std::string_view method, std::span<const std::string> parameters) {
    constexpr std::size_t envelope_bytes = 96;
    while (answered_ < sent_) next_answer();  // left over by a caller that threw
    std::string lines;
    for (std::uint64_t id = sent_; const std::string& each : parameters) {
        lines.reserve(lines.size() + each.size() + envelope_bytes);
        proto::append(lines, R"({"id":)", ++id, R"(,"jsonrpc":"2.0","method":")");
        lines.append(method).append(R"(","params":)").append(each).append("}\n");
    }
    guard([&] { stream_.send(lines); });
    sent_ += parameters.size();
}

Connection::Answer Connection::next_answer() {
    return guard([&] {
        for (;;) {
            if (auto answer = take(stream_.next_line())) return std::move(*answer);
        }
    });
}

Connection::Result Connection::call(std::string_view method, const std::string& parameters) {
    ask(method, {&parameters, 1});
    const Answer answer = next_answer();
    if (const auto* refusal = std::get_if<Error>(&answer)) throw *refusal;
    return std::get<Result>(answer);
}

std::optional<Notification> Connection::next_notification(std::chrono::milliseconds timeout) {
    const Stream::Deadline deadline = Stream::deadline_after(timeout);
    const auto take_next_line = [&] {
        const auto line = stream_.next_line(deadline);
        if (line) take(*line);
        return line.has_value();
    };
    while (notifications_.empty()) {
        if (!guard(take_next_line)) return std::nullopt;
    }
    Notification oldest = std::move(notifications_.front());
    notifications_.pop_front();
    return oldest;
}

// Nothing for a notification, which is kept.
std::optional<Connection::Answer> Connection::take(std::string_view line) {
    if (parser_.capacity() > std::max(line.size(), Stream::most_bytes_kept) * 2) parser_ = simdjson::dom::parser();
    const simdjson::dom::object message = parser_.parse(line.data(), line.size(), /*realloc_if_needed=*/false);

    if (const auto method = value_or(message["method"], std::string_view()); !method.empty()) {
        if (method == "reading") notifications_.emplace_back(proto::decoded<proto::Reading>(message["params"]));
        if (method == "sample") notifications_.emplace_back(proto::decoded<proto::Sample>(message["params"]));
        if (method == "lost") notifications_.emplace_back(proto::decoded<proto::Lost>(message["params"]));
        return std::nullopt;
    }

    // Answers come in order, so an error whose id is null belongs to the oldest open request.
    const Result id = message["id"];
    if (answered_ == sent_ || !(id.is_null() || id.get_uint64().value() == answered_ + 1))
        throw Refusal(EPROTO, "answered a request that was not made");
    ++answered_;
    if (Result error; message["error"].get(error) == simdjson::SUCCESS) return refusal_in(error);
    return message["result"].value();
}

void Connection::fail_to_read(const std::exception& error) {
    fail(EPROTO, fmt::format("sent a message that this library cannot read ({})", error.what()));
}

void Connection::fail(int code, std::string_view what_the_daemon_did) {
    stream_.shut();
    failure_.emplace(code,
                     fmt::format("perfcored at {} {}. Check its log, then connect and open the events again.",
                                 quote(path_), what_the_daemon_did));
    throw Error(*failure_);
}

}  // namespace perfcore::client
