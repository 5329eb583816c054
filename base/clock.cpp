#include "base/clock.hpp"

#include <algorithm>

namespace perfcore {

std::optional<Time> Clock::next_deadline() const {
    if (deadlines_.empty()) return std::nullopt;
    return deadlines_.begin()->first;
}

void Clock::run_next() {
    Timer& timer = *deadlines_.begin()->second;
    timer.cancel();
    const auto action = timer.action_;  // a copy, which outlives a timer that destroys itself
    action();
}

void Timer::arm(Time deadline) {
    if (entry_) {
        if ((*entry_)->first == deadline) return;
        clock_.deadlines_.erase(*entry_);
    }
    entry_ = clock_.deadlines_.emplace(deadline, this);
    clock_.deadlines_changed();
}

void Timer::cancel() {
    if (!entry_) return;
    clock_.deadlines_.erase(*entry_);
    entry_.reset();
    clock_.deadlines_changed();
}

void ManualClock::advance(Duration by) {
    const Time end = now_ + by;
    for (auto due = next_deadline(); due && *due <= end; due = next_deadline()) {
        now_ = std::max(now_, *due);
        run_next();
    }
    now_ = std::max(now_, end);
}

}  // namespace perfcore
