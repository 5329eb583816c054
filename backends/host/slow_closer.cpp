#include "backends/host/slow_closer.hpp"

#include <algorithm>

namespace perfcore::host {

void SlowCloser::close_later(std::uint64_t key, FileDescriptor fd) {
    constexpr std::chrono::seconds linger{1};
    if (!worker_.joinable()) worker_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
    const std::scoped_lock lock(mutex_);
    lingering_[key] = {std::move(fd), std::chrono::steady_clock::now() + linger};
    changed_.notify_one();
}

void SlowCloser::work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return !lingering_.empty(); }) && !stop.stop_requested()) {
        const auto next =
            std::ranges::min_element(lingering_, {}, [](const auto& entry) { return entry.second.until; });
        if (const Time until = next->second.until; until > std::chrono::steady_clock::now()) {
            changed_.wait_until(lock, stop, until, [] { return false; });
            continue;
        }
        auto closing = lingering_.extract(next);
        lock.unlock();
        closing = {};
        lock.lock();
    }
}

}  // namespace perfcore::host
