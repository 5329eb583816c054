#pragma once

#include <optional>
#include <vector>

#include "base/units.hpp"
#include "core/driver/write_budget.hpp"

namespace perfcore {

enum class Mux {
    rotate,  ///< Linux's order: one group goes to the tail at each tick
    spread,  ///< every placed group goes to the tail, for many short and evenly spaced slices
    off,     ///< a running group keeps its counters
};

/// How an operator wants one PMU shared.
struct Policy {
    Mux mux = Mux::rotate;
    Duration mux_interval = std::chrono::milliseconds{4};
    std::vector<WriteLimit> write_limits;
    std::optional<unsigned> counters;  ///< use at most this many
    bool share = true;

    bool operator==(const Policy&) const = default;
};

}  // namespace perfcore
