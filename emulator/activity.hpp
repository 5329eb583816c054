#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "base/units.hpp"
#include "emulator/flow.hpp"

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

/// How long until `more` whole events have happened, or a day if that is sooner. `so_far` and `per_ns` are
/// weighted by quarters, and so are four times the real ones. Nothing if no event is happening.
inline std::optional<Duration> time_for_more(Flow::Amount so_far, Flow::Amount per_ns, std::uint64_t more) {
    if (per_ns == 0) return std::nullopt;
    constexpr Flow::Amount one_event = Flow::one_event * quarters;
    constexpr Flow::Amount day = nanoseconds(std::chrono::hours{24});
    const Flow::Amount missing = (more * one_event) - (so_far % one_event);
    return Duration{static_cast<Duration::rep>(std::min((missing + per_ns - 1) / per_ns, day))};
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
