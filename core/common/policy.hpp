#pragma once

// How an operator wants one PMU shared. The daemon makes one from its configuration for each PMU, and can
// replace it at any time. docs/multiplexing.md explains the choices.

#include <optional>
#include <string>

#include "base/units.hpp"
#include "core/driver/write_limit.hpp"

namespace perfcore {

enum class Mux {
    rotate,  ///< Linux's order: one group goes to the tail at each tick
    spread,  ///< every running group makes way at each tick, for many short slices in a random order
    off,     ///< a running group keeps its counters
};

struct Policy {
    Mux mux = Mux::rotate;
    Duration mux_interval = std::chrono::milliseconds{4};
    WriteLimits write_limits;
    std::optional<unsigned> counters;  ///< use at most this many
    bool share = true;
    std::string budget;  ///< PMUs with the same name share one, and have the same `write_limits`

    bool operator==(const Policy&) const = default;
};

}  // namespace perfcore
