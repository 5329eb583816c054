#include "client/library/connection.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "proto/json.hpp"

namespace perfcore::client {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

/// Keeps milliseconds::max(), for "for ever", from overflowing the clock.
milliseconds bounded(milliseconds timeout) {
    return std::clamp<milliseconds>(timeout, milliseconds::zero(), std::chrono::years(100));
}

std::string_view connect_remedy(int code) {
    switch (code) {
        case ENOENT:
        case ECONNREFUSED: return "Start perfcored, or name the socket of one that is running.";
        case EACCES: return "Run as root or as the daemon's own user.";
        default: return "Check the path, and that perfcored is running.";
    }
}

FileDescriptor connect_to(const std::string& path, milliseconds patience) {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.empty() || path.size() >= sizeof address.sun_path) {
        throw Error(path.empty() ? EINVAL : ENAMETOOLONG,
                    fmt::format("{} cannot be a socket's path. Use one of 1 to {} bytes.", quote(path),
                                sizeof address.sun_path - 1));
    }
    path.copy(address.sun_path, path.size());

    // Linux applies the send timeout to connect(), which would wait for ever on a full backlog.
    const timeval limit{.tv_sec = patience.count() / 1000, .tv_usec = patience.count() % 1000 * 1000 + 1};
    FileDescriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (socket && setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0) {
        do {
            if (connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0)
                return socket;
        } while (errno == EINTR);
    }
    const int code = errno == EAGAIN ? ETIMEDOUT : errno;
    throw Error(code, fmt::format("Cannot connect to perfcored at {}: {}. {}", quote(path), errno_text(code),
                                  connect_remedy(code)));
}

int errno_named(std::string_view name) {
    for (int code = 1; code <= EHWPOISON; ++code) {
        if (errno_name(code) == name) return code;
    }
    return EIO;
}

Error refusal_in(const nlohmann::json& error) {
    const auto data = error.value("data", nlohmann::json::object());
    return {errno_named(data.value("errno", "")), error.at("message").get<std::string>(),
            data.value("unsupported", false)};
}

}  // namespace

Connection::Connection(std::string path, milliseconds patience)
    : path_(std::move(path)), patience_(bounded(patience)), socket_(connect_to(path_, patience_)) {}

std::vector<Connection::Answer> Connection::pipeline(std::string_view method,
                                                     const std::vector<Json>& parameters) {
    if (failure_) throw Error(*failure_);
    std::string lines;
    for (const Json& each : parameters) {
        const Json request{{"jsonrpc", "2.0"}, {"id", ++sent_}, {"method", method}, {"params", each}};
        lines += request.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    }

    // The daemon stops reading while its answers pile up, so they are taken in between the writes. It
    // refuses an overlong line before its end, and the rest must still be sent.
    std::string_view unsent = lines;
    while (answered_ < sent_ || !unsent.empty()) {
        const short ready = wait(unsent.empty() ? POLLIN : POLLIN | POLLOUT, steady_clock::now() + patience_);
        if (ready == 0) fail(ETIMEDOUT, fmt::format("did not answer within {}", format_duration(patience_)));
        if ((ready & POLLOUT) != 0) send_some(unsent);
        if ((ready & ~POLLOUT) != 0) receive_some();
    }
    return std::exchange(answers_, {});
}

Connection::Json Connection::call(std::string_view method, const Json& parameters) {
    Answer answer = std::move(pipeline(method, std::vector<Json>(1, parameters)).front());
    if (const auto* refusal = std::get_if<Error>(&answer)) throw *refusal;
    return std::get<Json>(std::move(answer));
}

std::optional<Notification> Connection::next_notification(milliseconds timeout) {
    const Deadline deadline = steady_clock::now() + bounded(timeout);
    while (notifications_.empty()) {
        if (failure_) throw Error(*failure_);
        if (wait(POLLIN, deadline) == 0) return std::nullopt;
        receive_some();
    }
    Notification oldest = std::move(notifications_.front());
    notifications_.pop_front();
    return oldest;
}

short Connection::wait(short events, Deadline deadline) {
    for (;;) {
        const auto left = std::chrono::ceil<milliseconds>(deadline - steady_clock::now()).count();
        pollfd watched{.fd = socket_.get(), .events = events};
        const int ready = poll(
            &watched, 1, static_cast<int>(std::clamp<long long>(left, 0, std::numeric_limits<int>::max())));
        if (ready > 0) return watched.revents;
        if (ready < 0 && errno != EINTR) fail(errno, "cannot be waited for: " + errno_text(errno));
        if (steady_clock::now() >= deadline) return 0;
    }
}

void Connection::send_some(std::string_view& unsent) {
    const ssize_t size = send(socket_.get(), unsent.data(), unsent.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (size >= 0) {
        unsent.remove_prefix(static_cast<std::size_t>(size));
    } else if (errno == EPIPE || errno == ECONNRESET) {
        unsent = {};  // A daemon that turns us away says why first, and that is still there to be read.
    } else if (errno != EAGAIN && errno != EINTR) {
        fail(errno, "cannot be written to: " + errno_text(errno));
    }
}

void Connection::receive_some() {
    std::array<char, 65536> buffer;
    const ssize_t size = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (size <= 0) fail(ECONNRESET, "closed the connection");

    std::string_view received(buffer.data(), static_cast<std::size_t>(size));
    for (auto end = received.find('\n'); end != std::string_view::npos; end = received.find('\n')) {
        const std::string line = std::exchange(partial_line_, {}).append(received.substr(0, end));
        received.remove_prefix(end + 1);
        decode([&] { take(Json::parse(line)); });
    }
    partial_line_ += received;
}

void Connection::take(const Json& message) {
    if (const auto method = message.find("method"); method != message.end()) {
        if (*method == "reading") notifications_.emplace_back(message.at("params").get<proto::Reading>());
        if (*method == "sample") notifications_.emplace_back(message.at("params").get<proto::Sample>());
        if (*method == "lost") notifications_.emplace_back(message.at("params").get<proto::Lost>());
        return;
    }

    // Answers come in order, so an error whose id is null belongs to the oldest open request.
    const Json& id = message.at("id");
    if (answered_ == sent_ || !(id.is_null() || id == answered_ + 1)) {
        fail(EPROTO, "answered a request that was not made");
    }
    if (const auto error = message.find("error"); error != message.end()) {
        answers_.emplace_back(std::in_place_type<Error>, refusal_in(*error));
    } else {
        answers_.emplace_back(std::in_place_type<Json>, message.at("result"));
    }
    ++answered_;
}

void Connection::fail(int code, std::string_view what_the_daemon_did) {
    shutdown(socket_.get(), SHUT_RDWR);
    failure_.emplace(code,
                     fmt::format("perfcored at {} {}. Check its log, then connect and open the events again.",
                                 quote(path_), what_the_daemon_did));
    throw Error(*failure_);
}

}  // namespace perfcore::client
