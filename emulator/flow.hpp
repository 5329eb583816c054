#pragma once

#include <cmath>
#include <cstdint>

#include "base/units.hpp"

namespace perfcore::emulator {

/// The exact integral of an event rate that changes now and then. It is worked out when asked for, so passing
/// time costs nothing.
class Flow {
public:
    /// A number of events, in units of 10^-15 of one.
    using Amount = Uint128;
    static constexpr Amount one_event = 1'000'000'000'000'000;

    explicit Flow(double per_second) : per_ns_(amount_per_ns(per_second)) {}

    /// `elapsed` is the time for which the events have been happening, and never goes back.
    Amount amount(Duration elapsed) const { return before_ + (per_ns_ * nanoseconds(elapsed - changed_at_)); }
    Amount per_ns() const { return per_ns_; }

    void set_rate(double per_second, Duration elapsed) { set_per_ns(amount_per_ns(per_second), elapsed); }
    void set_per_ns(Amount per_ns, Duration elapsed) {
        before_ = amount(elapsed);
        changed_at_ = elapsed;
        per_ns_ = per_ns;
    }

    static std::uint64_t whole_events(Amount amount) {
        return static_cast<std::uint64_t>(amount / one_event);
    }

private:
    static Amount amount_per_ns(double per_second) {
        const double whole = std::floor(per_second);
        return (static_cast<Amount>(whole) * 1'000'000) +
               static_cast<Amount>(std::round((per_second - whole) * 1e6));
    }

    Amount per_ns_;
    Amount before_ = 0;
    Duration changed_at_{};
};

/// A rate for an event that a model knows nothing about: between a tenth of `most` and all of it, the same at
/// every start, and different for neighbouring numbers so that a mix-up shows.
inline double arbitrary_rate(std::uint64_t event, double most) {
    return std::round(most * static_cast<double>(100 + (event * 397 % 901)) / 1000);
}

}  // namespace perfcore::emulator
