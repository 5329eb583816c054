#pragma once

#include <map>
#include <vector>

#include "emulator/flow.hpp"

namespace perfcore::emulator::coresight {

/// Events a second.
struct Rates {
    double typical = 0;
    double peak = 1.1e12;  ///< enough for a link's bytes both ways
};

/// The events that happen around one CoreSight PMU. Each is a flow from every source that a filter can
/// select.
class Traffic {
public:
    /// Stands for the cycle counter's clock among the 32-bit event numbers.
    static constexpr std::uint64_t cycles = 0x1'0000'0000;

    struct Selection {
        std::uint64_t event = 0;
        std::uint32_t filter = 0;
    };

    explicit Traffic(std::uint32_t identity);

    /// What an event string means: with no source chosen, all of them.
    Selection meant_by(std::uint64_t config, std::uint64_t config1) const;

    Flow::Amount amount(Selection selection, Duration uptime);
    Flow::Amount per_ns(Selection selection);
    /// Shares the rate among the selected sources. Refuses if all sources together would be too fast.
    void set_rate(Selection selection, double per_second, Duration uptime);

private:
    enum class Kind { scf, mcf, other };

    unsigned sources_of(std::uint64_t event) const { return event == cycles ? 1 : sources_; }
    Rates rates_of(std::uint64_t event) const;
    bool selects(Selection selection, unsigned source) const;
    std::vector<Flow>& flows_of(std::uint64_t event);

    Kind kind_ = Kind::other;
    unsigned sources_ = 1;  // with only one, filters are ignored
    std::map<std::uint64_t, std::vector<Flow>> flows_;
};

}  // namespace perfcore::emulator::coresight
