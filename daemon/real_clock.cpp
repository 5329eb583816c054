#include "daemon/real_clock.hpp"

namespace perfcore::daemon {

void RealClock::run_due() {
    constexpr Duration longest_slice = std::chrono::microseconds{500};
    running_ = true;
    Time time = now();
    for (Lane& lane : lanes_) {
        if (due(lane) > time) continue;
        const Time start = time;
        for (; next_deadline_of(lane.kind) <= start && time < start + longest_slice; time = now())
            run_next(lane.kind);
        lane.share.spend(start, time, lane.one_part_in);
        lane.next_slice = std::max(lane.share.next_turn(), start + lane.gap);
    }
    running_ = false;
    timer_armed();
}

// Waking early is harmless, so the kernel's timer is set again only to bring it forward.
void RealClock::timer_armed() {
    if (running_) return;
    Time next = wake_at_;
    for (const Lane& lane : lanes_) next = std::min(next, due(lane));
    if (std::exchange(wake_at_, next) == next) return;
    wake_.expires_at(next);
    wake_.async_wait([this](AsioError error) {
        if (error) return;
        wake_at_ = Time::max();
        run_due();
    });
}

}  // namespace perfcore::daemon
