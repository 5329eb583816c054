#include "client/library/connection.hpp"

#include <fmt/compile.h>

#include "base/text.hpp"

namespace perfcore::client {
namespace {

int errno_named(std::string_view name) {
    for (int code = 1; code <= EHWPOISON; ++code) {
        if (errno_name(code) == name) return code;
    }
    return EIO;
}

template <typename T>
T required(proto::Decoder& decoder, std::string_view key) {
    auto value = decoder.find<T>(key);
    if (!value) throw proto::Misshapen(fmt::format("'{}' is missing", key));
    return std::move(*value);
}

/// The first counts of an unfinished answer to `read`, each with its comma. A quote in a string is escaped,
/// so no reason can look like the start of a count.
std::string_view whole_counts_in(std::string_view unfinished) {
    constexpr std::string_view opening = R"("result":{"counts":[)";
    const std::size_t start = unfinished.substr(0, 80).find(opening);
    const std::size_t end = start != std::string_view::npos ? unfinished.rfind(R"(},{"handle":)") : start;
    return end != std::string_view::npos ? unfinished.substr(0, end + 2).substr(start + opening.size()) : "";
}

}  // namespace

Connection::Connection(std::string path, std::chrono::milliseconds patience)
    : path_(std::move(path)), stream_(path_, patience) {}

void Connection::ask(std::string_view method, std::span<const std::string> parameters, int descriptor) {
    while (answered_ < sent_) next_answer<proto::Verbatim>();  // A caller that threw left these.
    std::string lines;
    for (std::uint64_t id = sent_; const std::string& each : parameters)
        lines += fmt::format(R"({{"id":{},"jsonrpc":"2.0","method":"{}","params":{}}}{})", ++id, method, each,
                             '\n');
    guard([&] { stream_.send(lines, descriptor); });
    sent_ += parameters.size();
}

proto::Counts Connection::read(std::span<const proto::Handle> handles, Scope scope) {
    std::string parameters = scope == Scope::group ? R"({"group":true,"handles":[)" : R"({"handles":[)";
    for (const proto::Handle handle : handles)
        parameters += fmt::format(FMT_COMPILE("{},"), fmt::underlying(handle));
    if (!handles.empty()) parameters.pop_back();

    // The daemon sends a long answer in parts, so each is decoded while it writes the next.
    std::vector<proto::Count> early;
    const auto take_counts = [&](std::string_view unfinished) {
        const std::string_view text = whole_counts_in(unfinished);
        if (text.empty()) return text;
        std::string part = fmt::format(R"({{"counts":[{}]}})", text.substr(0, text.size() - 1));
        part.reserve(part.size() + proto::Decoder::padding);
        decoder_.open(part);
        early.reserve(handles.size());
        std::ranges::move(required<std::vector<proto::Count>>(decoder_, "counts"), std::back_inserter(early));
        return text;
    };
    auto answer = call<proto::Counts>("read", parameters += "]}", {}, take_counts);
    if (!early.empty())
        std::ranges::move(std::exchange(answer.counts, std::move(early)), std::back_inserter(answer.counts));
    return answer;
}

std::optional<Notification> Connection::next_notification(std::chrono::milliseconds timeout) {
    const Stream::Deadline deadline = Stream::deadline_after(timeout);
    const auto take_next_line = [&] {
        const auto line = stream_.next_line(deadline);
        if (line) open_answer(*line);
        return line.has_value();
    };
    while (notifications_.empty()) {
        if (!guard(take_next_line)) return std::nullopt;
    }
    Notification oldest = std::move(notifications_.front());
    notifications_.pop_front();
    return oldest;
}

// Returns false if the line is a notification, which is then queued.
bool Connection::open_answer(std::string_view line) {
    decoder_.open(line);
    const auto id = decoder_.find<std::optional<std::uint64_t>>("id");
    if (!id) {
        keep_notification();
        return false;
    }
    // Answers come in order, so an error whose id is null belongs to the oldest open request.
    if (answered_ == sent_ || id->value_or(answered_ + 1) != answered_ + 1)
        throw Refusal(EPROTO, "answered a request that was not made");
    ++answered_;
    return true;
}

void Connection::keep_notification() {
    const auto method = required<std::string>(decoder_, "method");
    if (method == "reading") notifications_.emplace_back(required<proto::Reading>(decoder_, "params"));
    if (method == "sample") notifications_.emplace_back(required<proto::Sample>(decoder_, "params"));
    if (method == "lost") notifications_.emplace_back(required<proto::Lost>(decoder_, "params"));
}

Error Connection::refusal() {
    const auto [message, data] = required<proto::Failure>(decoder_, "error");
    return {data ? errno_named(data->errno_name) : EIO, message, data && data->unsupported};
}

void Connection::fail(int code, std::string_view what_the_daemon_did) {
    stream_.shut();
    failure_.emplace(code,
                     fmt::format("perfcored at {} {}. Check its log, then connect and open the events again.",
                                 quote(path_), what_the_daemon_did));
    throw Error(*failure_);
}

}  // namespace perfcore::client
