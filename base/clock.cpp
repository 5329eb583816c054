#include "base/clock.hpp"

#include <algorithm>

namespace perfcore {

void Timer::arm(Time deadline) {
    if (armed() && deadline_ == deadline) return;
    cancel();
    deadline_ = deadline;
    serial_ = ++clock_.serials_;
    auto& timers = clock_.timers_of(kind_);
    timers.insert(timers.end(), *this);  // That is where a tick mostly goes.
    clock_.timer_armed();
}

void Timer::cancel() {
    if (armed()) clock_.timers_of(kind_).erase(Clock::Timers::s_iterator_to(*this));
}

std::optional<Time> Clock::next_deadline() const {
    const auto kind = next_kind();
    return kind ? std::optional(next_deadline_of(*kind)) : std::nullopt;
}

Time Clock::next_deadline_of(Timer::Kind kind) const {
    const Timers& timers = timers_[static_cast<std::size_t>(kind)];
    return timers.empty() ? Time::max() : timers.begin()->deadline_;
}

std::optional<Timer::Kind> Clock::next_kind() const {
    const Timer* next = nullptr;
    for (const Timers& timers : timers_) {
        if (!timers.empty() && (next == nullptr || *timers.begin() < *next)) next = &*timers.begin();
    }
    return next != nullptr ? std::optional(next->kind_) : std::nullopt;
}

void Clock::run_next(Timer::Kind kind) {
    Timer& timer = *timers_of(kind).begin();
    timer.cancel();
    const auto action = timer.action_;  // a copy, which outlives a timer that destroys itself
    action();
}

void ManualClock::advance(Duration by) {
    const Time end = now_ + by;
    for (auto kind = next_kind(); kind && next_deadline_of(*kind) <= end; kind = next_kind()) {
        now_ = std::max(now_, next_deadline_of(*kind));
        run_next(*kind);
    }
    now_ = std::max(now_, end);
}

}  // namespace perfcore
