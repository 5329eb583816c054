#pragma once

#include <functional>
#include <map>
#include <optional>

#include "base/units.hpp"

namespace perfcore {

class Timer;

/// Tells the time and keeps the armed timers. A subclass decides when they run.
class Clock {
public:
    Clock() = default;
    Clock(const Clock&) = delete;
    Clock& operator=(const Clock&) = delete;
    virtual ~Clock() = default;

    virtual Time now() const = 0;
    std::optional<Time> next_deadline() const;

protected:
    /// Runs the earliest timer; of equals, the one that was armed first.
    void run_next();
    virtual void deadlines_changed() {}

private:
    friend class Timer;
    using Deadlines = std::multimap<Time, Timer*>;
    Deadlines deadlines_;
};

/// A one-shot timer. Its action may arm it again or destroy it.
class Timer {
public:
    Timer(Clock& clock, std::function<void()> action) : clock_(clock), action_(std::move(action)) {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() { cancel(); }

    /// Replaces any earlier deadline.
    void arm(Time deadline);
    void cancel();
    bool armed() const { return entry_.has_value(); }

private:
    friend class Clock;
    Clock& clock_;
    std::function<void()> action_;
    std::optional<Clock::Deadlines::iterator> entry_;
};

/// Time that passes only when told to.
class ManualClock final : public Clock {
public:
    Time now() const override { return now_; }

    /// Runs every timer that falls due, each at its own deadline.
    void advance(Duration by);

    /// Lets time pass with no timer running, as when the loop is stalled.
    void stall(Duration by) { now_ += by; }

private:
    Time now_{};
};

}  // namespace perfcore
