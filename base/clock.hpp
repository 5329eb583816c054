#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include <boost/intrusive/set.hpp>

#include "base/units.hpp"

namespace perfcore {

class Clock;

/// A one-shot timer. Its action may arm it again or destroy it.
class Timer : public boost::intrusive::set_base_hook<boost::intrusive::optimize_size<true>> {
public:
    /// A busy daemon puts off ticks and samples, which costs only precision, to keep up with the rest.
    enum class Kind : std::uint8_t { urgent, tick, sample };
    static constexpr std::array kinds{Kind::urgent, Kind::tick, Kind::sample};

    Timer(Clock& clock, std::function<void()> action, Kind kind = Kind::urgent)
        : clock_(clock), action_(std::move(action)), kind_(kind) {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() { cancel(); }

    /// Replaces any earlier deadline.
    void arm(Time deadline);
    void cancel();
    bool armed() const { return is_linked(); }

    /// Of equal deadlines, the one that was armed first is the earlier.
    bool operator<(const Timer& other) const {
        return std::pair(deadline_, serial_) < std::pair(other.deadline_, other.serial_);
    }

private:
    friend class Clock;
    Clock& clock_;
    std::function<void()> action_;
    Time deadline_{};
    std::uint64_t serial_ = 0;
    Kind kind_;
};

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
    /// Time::max() if there is none.
    Time next_deadline_of(Timer::Kind kind) const;
    /// The kind of the earliest timer, if any is armed.
    std::optional<Timer::Kind> next_kind() const;
    /// Runs the earliest timer of that kind.
    void run_next(Timer::Kind kind);
    virtual void timer_armed() {}

private:
    friend class Timer;
    using Timers = boost::intrusive::multiset<Timer>;

    Timers& timers_of(Timer::Kind kind) { return timers_[static_cast<std::size_t>(kind)]; }

    std::array<Timers, Timer::kinds.size()> timers_;
    std::uint64_t serials_ = 0;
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
