#pragma once

// Whether the daemon keeps up with the ticks of one PMU, on all of its instances together. It judges one
// second at a time. One long stall is no lag, since the ticks after it are on time again.

#include <functional>
#include <optional>
#include <utility>

#include "base/units.hpp"

namespace perfcore {

class TickLag {
public:
    /// Takes note of a tick. One that is less than `interval` late does not put off the next.
    void note(Time now, Duration interval, Duration late) {
        ++second_.ticks;
        second_.took += interval;
        if (late >= interval) {
            ++second_.late_ticks;
            second_.took += late;
        }
        if (second_.ticks == 1) second_.end = now + period;
        if (now < second_.end) return;

        const auto [ticks, late_ticks, took, end] = std::exchange(second_, {});
        if (late_ticks < std::max(fewest_late_ticks, ticks / 4) || took / ticks < interval * 3 / 2) return;
        const bool is_news = now > slow_until_ + std::chrono::minutes{1};
        slow_interval_ = took / ticks;
        slow_until_ = now + 2 * std::max(period, slow_interval_);
        if (is_news && on_slow) on_slow(slow_interval_);
    }

    /// The mean time from tick to tick, if that has lately been at least half as long again as was asked.
    std::optional<Duration> slow_interval(Time now) const {
        return now < slow_until_ ? std::optional(slow_interval_) : std::nullopt;
    }

    /// This is called when rotation becomes slow, unless it was so within the last minute.
    std::function<void(Duration slow_interval)> on_slow;

private:
    static constexpr Duration period = std::chrono::seconds{1};
    static constexpr Duration::rep fewest_late_ticks = 16;

    struct Second {
        Duration::rep ticks = 0;
        Duration::rep late_ticks = 0;
        Duration took{};
        Time end{};
    };

    Second second_;
    Duration slow_interval_{};
    Time slow_until_ = Time::min();
};

}  // namespace perfcore
