#pragma once

#include <functional>
#include <map>
#include <vector>

#include "emulator/flow.hpp"

namespace perfcore::emulator::intel_uncore {

/// What a counter can follow: a box, and a value in the layout of a select register.
struct Source {
    unsigned box = 0;
    std::uint32_t select = 0;

    std::uint32_t event() const { return select & 0xFF; }
    /// The same event and umask, with no threshold, invert or edge.
    Source raw() const { return event() == 0xFF ? Source{0, 0xFF} : Source{box, select & 0xFFFF}; }
    auto operator<=>(const Source&) const = default;
};

constexpr Source clock_source{0, 0xFF};

/// The events around some boxes that share a clock.
///
/// Events are spread as evenly as they can be: at a mean of 2.25 a cycle, every fourth cycle has 3 and the
/// others have 2. Threshold, invert and edge follow from that picture.
class Traffic {
public:
    /// `typical` gives the rate a second that a raw source, or the clock, starts with.
    explicit Traffic(std::function<double(Source)> typical) : typical_(std::move(typical)) {}

    /// Since the start. `uptime` is not before the last `set_rate`.
    Flow::Amount amount(Source source, Duration uptime) { return stream_of(source).counted.amount(uptime); }
    std::uint64_t count(Source source, Duration uptime) { return Flow::whole_events(amount(source, uptime)); }
    Flow::Amount per_ns(Source source) { return stream_of(source).counted.per_ns(); }

    /// With a threshold or edge, gives the raw event a rate at which `source` grows by `per_second`.
    void set_rate(Source source, double per_second, Duration uptime);

private:
    struct RateChange {
        Duration at;
        Source raw;
        Flow::Amount per_ns;
    };
    struct Stream {
        Flow::Amount events_per_ns = 0;
        Flow::Amount cycles_per_ns = 0;
        Flow counted{0};
        std::size_t changes_seen = 0;
    };

    const Stream& stream_of(Source source);

    std::function<double(Source)> typical_;
    /// All of them, since a threshold that is first asked about late still needs its past.
    std::vector<RateChange> changes_;
    std::map<Source, Stream> streams_;
};

}  // namespace perfcore::emulator::intel_uncore
