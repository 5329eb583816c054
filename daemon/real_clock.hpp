#pragma once

// CLOCK_MONOTONIC, whose timers the event loop runs.
//
// Timers run in short slices, with requests in between. Urgent ones get a slice in every round of the loop.
// Ticks get at most a third of the time and the timers of samples an eighth, so when there are too many, they
// are the ones that run late.

#include "base/clock.hpp"
#include "base/time_share.hpp"
#include "daemon/asio.hpp"

namespace perfcore::daemon {

class RealClock final : public Clock {
public:
    explicit RealClock(asio::io_context& loop) : wake_(loop) {}

    Time now() const override { return stopped_at_ ? *stopped_at_ : std::chrono::steady_clock::now(); }
    /// Shows this time until it is called with none, so that an emulated machine can repeat its past.
    void stop_at(std::optional<Time> time) { stopped_at_ = time; }

    /// Runs a slice of each kind that is due. The server calls this between the steps of requests too.
    void run_due();

private:
    struct Lane {
        Timer::Kind kind;
        std::size_t one_part_in;
        /// The least time from one slice to the next. A wake-up costs more than a tick, so where hundreds of
        /// CPUs rotate, several should share it.
        Duration gap;
        TimeShare share{};
        Time next_slice{};
    };

    Time due(const Lane& lane) const { return std::max(next_deadline_of(lane.kind), lane.next_slice); }
    void timer_armed() override;

    std::array<Lane, Timer::kinds.size()> lanes_{{{Timer::Kind::urgent, 1, {}},
                                                  {Timer::Kind::tick, 3, std::chrono::microseconds{400}},
                                                  {Timer::Kind::sample, 8, {}}}};
    asio::steady_timer wake_;
    Time wake_at_ = Time::max();
    bool running_ = false;
    std::optional<Time> stopped_at_;
};

}  // namespace perfcore::daemon
