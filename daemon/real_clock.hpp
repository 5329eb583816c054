#pragma once

#include "base/clock.hpp"
#include "daemon/asio.hpp"

namespace perfcore::daemon {

/// CLOCK_MONOTONIC, whose timers the event loop runs.
class RealClock final : public Clock {
public:
    explicit RealClock(asio::io_context& loop) : wake_(loop) {}

    Time now() const override { return std::chrono::steady_clock::now(); }

    /// Runs what is due. The server calls this between requests too, so that a tick or a poll waits for at
    /// most one request, however many clients are busy.
    void run_due() {
        const Time until = now();
        running_ = true;
        for (auto due = next_deadline(); due && *due <= until; due = next_deadline()) run_next();
        running_ = false;
        deadlines_changed();
    }

private:
    // Waking early is harmless, so the kernel's timer is set again only to bring it forward.
    void deadlines_changed() override {
        const auto next = next_deadline();
        if (running_ || !next || *next >= wake_at_) return;
        wake_at_ = *next;
        wake_.expires_at(wake_at_);
        wake_.async_wait([this](AsioError error) {
            if (error) return;
            wake_at_ = Time::max();
            run_due();
        });
    }

    asio::steady_timer wake_;
    Time wake_at_ = Time::max();
    bool running_ = false;
};

}  // namespace perfcore::daemon
