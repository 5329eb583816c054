#pragma once

// Notices a device that is no longer as its driver left it. Both checks throw a Refusal that names the
// register.
//
// Controls are compared with what they read just after the driver's last change, and not with what it wrote,
// since hardware need not implement every bit. A counter is held to its peak rate, and where it
// wraps also to the fastest that it has gone.

#include <optional>
#include <span>
#include <vector>

#include "base/ref.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore {

class ControlWatch {
public:
    void forget() { left_.clear(); }
    /// The driver has just made a change, after which these events are on the instance.
    void remember(PmuInstance& instance, std::span<const Binding> bindings);
    void check(PmuInstance& instance, std::span<const Binding> bindings) const;

private:
    struct Left {
        const PmuInstance* instance = nullptr;
        Control control;
    };

    std::vector<Left> left_;
};

class CounterWatch : public RefCounted<CounterWatch> {
public:
    /// A raw value, which was read between two times.
    struct Value {
        std::uint64_t raw = 0;
        Time not_before{};
        Time not_after{};
    };

    void begin(const Value& first);
    /// Returns the part of the step that is not to be believed, because the counter was probably set to zero.
    /// Each step has some leeway, so a reading is also held to the last reading, whatever looks came between.
    std::uint64_t check(const PmuInstance& instance, Binding binding, const Value& next, bool is_reading);

    /// A counter that somebody sets to zero shows only as a step that it could not have made. So it must be
    /// seen again before it can count back up to its present value, and before it can wrap.
    Time next_look(const CounterShape& shape) const;

private:
    struct Seen {
        std::uint64_t raw = 0;
        Time not_before{};
    };

    static void check_peak(const PmuInstance& instance, Binding binding, Seen last, const Value& next);
    std::uint64_t check_earlier_rate(const PmuInstance& instance, Binding binding, const Value& next);

    Seen look_;
    Seen reading_;
    Time low_at_{};                        // when it started or last wrapped
    std::optional<float> fastest_per_ns_;  // of its steps so far
};

}  // namespace perfcore
