#include "client/library/stream.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/descriptor_passing.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "perfcore/client.hpp"
#include "proto/decoder.hpp"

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
    if (socket && setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
        setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0) {
        do {
            if (connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0)
                return socket;
        } while (errno == EINTR);
    }
    const int code = errno == EAGAIN ? ETIMEDOUT : errno;
    throw Error(code, fmt::format("Cannot connect to perfcored at {}: {}. {}", quote(path), errno_text(code),
                                  connect_remedy(code)));
}

[[noreturn]] void report_hang_up() { throw Refusal(ECONNRESET, "closed the connection"); }

}  // namespace

Stream::Stream(const std::string& path, milliseconds patience)
    : patience_(bounded(patience)), socket_(connect_to(path, patience_)) {}

// The daemon stops reading while its answers pile up, so they are taken in between the writes. One that turns
// us away says why first, and that is still there to be read.
void Stream::send(std::string_view bytes, int descriptor) {
    for (std::span<const int> passed(&descriptor, descriptor == -1 ? 0 : 1); !bytes.empty();) {
        const ssize_t size = send_with_descriptors(fd(), bytes.data(), bytes.size(), passed, MSG_DONTWAIT);
        if (size >= 0) {
            passed = {};
            bytes.remove_prefix(static_cast<std::size_t>(size));
        } else if (errno == EAGAIN) {
            const short ready = wait(POLLIN | POLLOUT, steady_clock::now() + patience_);
            if (ready == 0) run_out_of_patience();
            if ((ready & ~POLLOUT) != 0 && receive(MSG_DONTWAIT) == Arrival::end) return;
        } else if (errno == EPIPE || errno == ECONNRESET) {
            return;
        } else if (errno != EINTR) {
            throw Refusal(errno, "cannot be written to: {}", errno_text(errno));
        }
    }
}

std::string_view Stream::next_line(const TakePart& take_part) {
    for (;;) {
        if (const auto line = buffered_line()) return *line;
        const std::string_view unfinished(buffer_.data() + begin_, end_ - begin_);
        if (const auto taken = take_part ? take_part(unfinished) : ""; !taken.empty()) {
            std::copy(taken.end(), unfinished.end(), buffer_.begin() + (taken.data() - buffer_.data()));
            searched_ = end_ -= taken.size();
        }
        // Blocking in the receive saves a poll, but a signal cuts it short, and so does O_NONBLOCK on fd().
        const Deadline deadline = steady_clock::now() + patience_;
        Arrival arrival = receive(0);
        while (arrival == Arrival::nothing) {
            if (wait(POLLIN, deadline) == 0) run_out_of_patience();
            arrival = receive(MSG_DONTWAIT);
        }
        if (arrival == Arrival::end) report_hang_up();
    }
}

std::optional<std::string_view> Stream::next_line(Deadline deadline) {
    for (;;) {
        if (const auto line = buffered_line()) return line;
        if (wait(POLLIN, deadline) == 0) return std::nullopt;
        if (receive(MSG_DONTWAIT) == Arrival::end) report_hang_up();
    }
}

Stream::Deadline Stream::deadline_after(milliseconds timeout) {
    return steady_clock::now() + bounded(timeout);
}

Stream::Descriptors Stream::descriptors_from(const std::function<void()>& exchange) {
    Descriptors descriptors;
    descriptors_ = &descriptors;
    try {
        exchange();
    } catch (...) {
        descriptors_ = nullptr;
        throw;
    }
    descriptors_ = nullptr;
    return descriptors;
}

void Stream::shut() const { ::shutdown(fd(), SHUT_RDWR); }

std::optional<std::string_view> Stream::buffered_line() {
    const std::string_view held(buffer_.data(), end_);
    const std::size_t newline = held.find('\n', searched_);
    searched_ = newline == std::string_view::npos ? end_ : newline + 1;
    if (newline == std::string_view::npos) return std::nullopt;
    const std::size_t begin = std::exchange(begin_, searched_);
    return held.substr(begin, newline - begin);
}

void Stream::make_room() {
    constexpr std::size_t least_room = 2048;
    constexpr std::size_t most_bytes_kept = std::size_t{1} << 20;
    if (begin_ > 0) {
        std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
        searched_ -= begin_;
        end_ -= std::exchange(begin_, 0);
    }
    if (end_ == 0 && buffer_.size() > most_bytes_kept) buffer_ = std::vector<char>();
    if (buffer_.size() < end_ + least_room + proto::Decoder::padding) buffer_.resize(2 * (end_ + least_room));
}

Stream::Arrival Stream::receive(int flags) {
    make_room();
    iovec room{buffer_.data() + end_, buffer_.size() - end_ - proto::Decoder::padding};
    const ssize_t size = descriptors_ ? receive_with_descriptors(fd(), {&room, 1}, *descriptors_, flags)
                                      : ::recv(fd(), room.iov_base, room.iov_len, flags);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return Arrival::nothing;
    if (size <= 0) return Arrival::end;
    end_ += static_cast<std::size_t>(size);
    return Arrival::bytes;
}

short Stream::wait(short events, Deadline deadline) const {
    for (;;) {
        const auto left = std::chrono::ceil<milliseconds>(deadline - steady_clock::now()).count();
        pollfd watched{.fd = fd(), .events = events};
        const int ready = poll(
            &watched, 1, static_cast<int>(std::clamp<long long>(left, 0, std::numeric_limits<int>::max())));
        if (ready > 0) return watched.revents;
        if (ready < 0 && errno != EINTR) throw Refusal(errno, "cannot be waited for: {}", errno_text(errno));
        if (steady_clock::now() >= deadline) return 0;
    }
}

void Stream::run_out_of_patience() const {
    throw Refusal(ETIMEDOUT, "did not answer within {}", format_duration(patience_));
}

}  // namespace perfcore::client
