#pragma once

// What happens around an emulated CPMU. All of it is invented; docs/cxl.md describes the picture.

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "emulator/flow.hpp"

namespace perfcore::emulator::cxl {

/// All that decides what a counter adds in a cycle.
struct Selection {
    std::uint32_t group = 0;  ///< the vendor id, then the group id
    std::uint32_t events = 0;
    std::optional<std::uint32_t> decoder;
    unsigned threshold = 0;
    bool invert = false;
    bool edge = false;

    auto operator<=>(const Selection&) const = default;
    bool counts_cycles() const { return threshold != 0 || edge; }
};

/// The rate of every event at one moment, for each HDM decoder.
class Rates {
public:
    /// Shares a rate equally among the selected events.
    void set(const Selection& selection, Flow::Amount per_ns);
    Flow::Amount per_ns(const Selection& selection) const;

private:
    using Event = std::pair<std::uint32_t, unsigned>;  // group and bit
    using ByDecoder = std::map<std::uint32_t, Flow::Amount>;

    ByDecoder of(Event event) const;
    Flow::Amount sum(const Selection& selection) const;

    std::map<Event, ByDecoder> changed_;
};

/// The running total of one selection.
class Stream : public Flow {
public:
    explicit Stream(Amount first_per_ns) : Flow(0) { set_per_ns(first_per_ns, {}); }

    Uint128 events(Duration at) const { return amount(at) / one_event; }
    /// The first nanosecond after `from` by which `more` events have come, or Duration::max().
    Duration time_of(Uint128 more, Duration from) const;
};

/// A stream for any selection, exact since the start however late it is first asked for.
class Traffic {
public:
    /// The reference stays valid.
    const Stream& stream(const Selection& selection) { return followed(selection).stream; }
    void set_rate(const Selection& selection, double per_second, Duration at);

private:
    struct RateChange {
        Duration at;
        Selection selection;
        Flow::Amount per_ns;
    };
    struct Followed {
        Stream stream;
        bool dictated = false;  ///< a count of cycles that was given its own rate
    };

    Followed& followed(const Selection& selection);

    Rates rates_;
    std::vector<RateChange> history_;
    std::map<Selection, Followed> streams_;
};

}  // namespace perfcore::emulator::cxl
