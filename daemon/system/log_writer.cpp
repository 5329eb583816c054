#include "daemon/system/log_writer.hpp"

#include <thread>
#include <utility>

#include <unistd.h>

namespace perfcore::daemon {

void LogWriter::write(std::string_view line) {
    const std::scoped_lock lock(mutex_);
    if (dropped_lines_ > 0 || waiting_.size() >= most_bytes) {
        ++dropped_lines_;
        return;
    }
    waiting_ += line;
    // It is detached, since nothing can end a write that is blocked.
    if (!std::exchange(has_thread_, true)) std::thread(&LogWriter::work, shared_from_this()).detach();
    changed_.notify_all();
}

void LogWriter::drain(Duration longest) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, longest, [&] { return waiting_.empty() && !writing_; });
}

void LogWriter::work() {
    for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
        changed_.wait(lock, [&] { return !waiting_.empty(); });
        std::string text = std::exchange(waiting_, {});
        if (dropped_lines_ > 0) text += describe_loss_(std::exchange(dropped_lines_, 0));
        writing_ = true;
        lock.unlock();
        // Each line gets a call of its own, so that nobody else's output lands within it.
        for (std::string_view left = text; !left.empty();) {
            const ssize_t written = ::write(fd_, left.data(), left.find('\n') + 1);
            if (written < 0 && errno == EINTR) continue;
            if (written <= 0) break;
            left.remove_prefix(static_cast<std::size_t>(written));
        }
        lock.lock();
        writing_ = false;
    }
}

}  // namespace perfcore::daemon
