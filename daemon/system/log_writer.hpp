#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "base/units.hpp"

namespace perfcore::daemon {

/// Writes lines to a descriptor from a thread of its own, so that a reader who has stopped holds up nobody
/// else. Lines for which there is no room are dropped and counted. spdlog's own thread would hang at the
/// exit.
class LogWriter : public std::enable_shared_from_this<LogWriter> {
public:
    static constexpr std::size_t most_bytes = 1 << 20;

    /// `describe_loss` makes the line that stands for some dropped ones. It is called on that thread.
    LogWriter(int fd, std::function<std::string(std::size_t lines)> describe_loss)
        : fd_(fd), describe_loss_(std::move(describe_loss)) {}

    void write(std::string_view line);
    /// Waits until all is written, or for that long.
    void drain(Duration longest);

private:
    void work();

    int fd_;
    std::function<std::string(std::size_t)> describe_loss_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::string waiting_;
    std::size_t dropped_lines_ = 0;
    bool has_thread_ = false;
    bool writing_ = false;
};

}  // namespace perfcore::daemon
