#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "core/driver/mmio.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::cxl {

/// The counters that can count an event.
struct Match {
    CounterMask fixed;
    CounterMask configurable;
    unsigned group = 0;  ///< the event capability that a configurable counter must point to

    CounterMask counters() const { return fixed | configurable; }
};

/// What a CPMU says about itself.
class Layout {
public:
    /// Refuses with EIO what cannot be a usable CPMU.
    explicit Layout(bus::Mmio& mmio);

    unsigned bits() const { return bits_; }
    std::bitset<8> filters() const { return filters_; }
    /// Whether it can freeze, interrupt, and have a stuck counter zeroed meanwhile.
    bool handles_overflow() const { return handles_overflow_; }
    /// Free-running counters and those of unknown types are left out.
    const std::vector<CounterIndex>& counters() const { return counters_; }

    /// For an event's `config`: its vendor, group and mask.
    Match match(std::uint64_t config) const;

private:
    struct Fixed {
        CounterIndex counter;
        std::uint64_t config;
    };
    struct Group {
        unsigned index;
        std::uint64_t supported;
    };

    unsigned bits_ = 0;
    std::bitset<8> filters_;
    bool handles_overflow_ = false;
    std::vector<CounterIndex> counters_;
    std::vector<Fixed> fixed_;
    CounterMask configurable_;
    std::vector<Group> open_groups_;  ///< those that no fixed counter points to
};

}  // namespace perfcore::cxl
