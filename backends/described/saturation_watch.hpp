#pragma once

#include <optional>

#include "backends/described/description/description.hpp"
#include "base/clock.hpp"

namespace perfcore::described {

/// Refuses a counter that stops at its largest value, though its description does not say so. It outlasts the
/// counter's events, since each would otherwise take the counter for idle.
class SaturationWatch {
public:
    /// `earlier` is the time of the reading before, if the same event has run since then.
    void check(const Counter& counter, std::uint64_t value, Time now, std::optional<Time> earlier);

private:
    std::optional<std::uint64_t> last_;
    double per_second_ = 0;  // when it last moved
    std::optional<Time> at_max_since_;
};

}  // namespace perfcore::described
