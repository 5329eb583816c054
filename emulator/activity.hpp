#pragma once

#include <array>

#include "base/units.hpp"

namespace perfcore::emulator {

enum Mode : std::size_t { user_mode, kernel_mode, hv_mode, mode_count };

/// How a CPU divides its time between the modes, in quarters.
using ModeMix = std::array<int, mode_count>;
constexpr int quarters = 4;

/// A task that was given no mode makes system calls now and then, like a real one.
constexpr ModeMix ordinary_mix{3, 1, 0};

constexpr ModeMix only(Mode mode) {
    ModeMix mix{};
    mix[mode] = quarters;
    return mix;
}

/// What one CPU has spent its time on.
class Activity {
public:
    explicit Activity(Time start) : changed_at_(start) {}

    const ModeMix& mix() const { return mix_; }

    /// Four times the time spent in `mode`, which makes it a whole number.
    Duration quadruple_time_in(Mode mode, Time now) const {
        return before_[mode] + (now - changed_at_) * mix_[mode];
    }

    void change(const ModeMix& mix, Time now) {
        for (const Mode mode : {user_mode, kernel_mode, hv_mode})
            before_[mode] = quadruple_time_in(mode, now);
        changed_at_ = now;
        mix_ = mix;
    }

private:
    ModeMix mix_ = only(kernel_mode);  // the idle task
    std::array<Duration, mode_count> before_{};
    Time changed_at_;
};

}  // namespace perfcore::emulator
