#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_descriptor.hpp"

namespace perfcore::client {

/// The socket to the daemon: bytes out, and lines in. A failure is a Refusal whose text says what the daemon
/// did, to follow its name.
class Stream {
public:
    using Deadline = std::chrono::steady_clock::time_point;
    using Descriptors = std::array<FileDescriptor, 2>;
    using TakePart = std::function<std::string_view(std::string_view unfinished)>;

    /// Throws an Error if it cannot connect.
    Stream(const std::string& path, std::chrono::milliseconds patience);

    int fd() const { return socket_.get(); }
    std::chrono::milliseconds patience() const { return patience_; }

    /// `descriptor`, unless it is -1, goes with the first byte.
    void send(std::string_view bytes, int descriptor = -1);
    /// Waits for as long as the daemon is not silent for `patience`. A line is valid until the next call,
    /// and has the padding that a Decoder needs.
    /// Meanwhile `take_part` is shown the unfinished line, and may return a part to be cut out of it.
    std::string_view next_line(const TakePart& take_part);
    std::optional<std::string_view> next_line(Deadline deadline);
    static Deadline deadline_after(std::chrono::milliseconds timeout);
    /// Calls `exchange`, and returns the descriptors that were passed meanwhile. The kernel closes any
    /// others.
    Descriptors descriptors_from(const std::function<void()>& exchange);
    void shut() const;

private:
    enum class Arrival { bytes, nothing, end };

    std::optional<std::string_view> buffered_line();
    void make_room();
    Arrival receive(int flags);
    short wait(short events, Deadline deadline) const;
    [[noreturn]] void run_out_of_patience() const;

    std::chrono::milliseconds patience_;
    FileDescriptor socket_;
    std::vector<char> buffer_;
    std::size_t begin_ = 0;
    std::size_t searched_ = 0;
    std::size_t end_ = 0;
    Descriptors* descriptors_ = nullptr;
};

}  // namespace perfcore::client
