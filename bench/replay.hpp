#pragma once

#include <span>
#include <vector>

#include "bench/trace.hpp"
#include "core/common/policy.hpp"

namespace perfcore::bench {

constexpr unsigned counters = 4;

/// What a client would have been told of one event, with its error and margin as parts of the true count.
struct Outcome {
    double error = 0;
    std::optional<double> margin;
};

/// Counts a trace with the real core and driver on the emulated CPU PMU, at one interval for each tick. The
/// events are opened in `order`. One that never happened has no relative error, and is left out.
std::vector<Outcome> replay(const Trace& trace, std::span<const std::size_t> order, Mux mux,
                            std::size_t repeats = 1);

}  // namespace perfcore::bench
