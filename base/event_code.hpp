#pragma once

#include <array>
#include <compare>
#include <cstdint>

namespace perfcore {

/// What to count, as a PMU's driver understands it.
struct EventCode {
    /// Whose numbering `config` follows: the PMU's own, or one of the two that Linux defines for every CPU.
    enum class Numbering { pmu, generic_hardware, generic_cache };

    Numbering numbering = Numbering::pmu;
    std::array<std::uint64_t, 4> config{};  ///< config, config1, config2 and config3 of perf_event_attr

    auto operator<=>(const EventCode&) const = default;
};

/// When not to count: the exclude_* flags of perf_event_attr.
struct Exclude {
    bool user = false;
    bool kernel = false;
    bool hv = false;
    bool idle = false;
    bool host = false;
    bool guest = false;

    auto operator<=>(const Exclude&) const = default;
    bool any() const { return *this != Exclude{}; }
};

}  // namespace perfcore
