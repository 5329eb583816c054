#include "emulator/models/intel_uncore/traffic.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace perfcore::emulator::intel_uncore {
namespace {

using Rate = Flow::Amount;  // in a nanosecond

// The test that a select applies to each cycle's events.
class CycleTest {
public:
    explicit CycleTest(std::uint32_t select)
        : threshold_(select >> 24),
          edge_((select & (1U << 18)) != 0),
          inverted_(threshold_ != 0 && (select & (1U << 23)) != 0) {}

    bool counts_events() const { return threshold_ == 0 && !edge_; }
    Rate fastest(Rate cycles) const { return edge_ ? cycles / 2 : cycles; }

    Rate counted(Rate events, Rate cycles) const {
        if (counts_events()) return events;
        const Rate reaching = std::min(events - std::min(events, just_short(cycles)), cycles);
        // The rarer kind of cycle never comes twice in a row, so each of them makes one rising edge.
        if (edge_) return std::min(reaching, cycles - reaching);
        return inverted_ ? cycles - reaching : reaching;
    }

    /// The inverse of `counted`.
    Rate events_for(Rate wanted, Rate cycles) const {
        if (counts_events()) return wanted;
        return just_short(cycles) + (inverted_ ? cycles - wanted : wanted);
    }

private:
    /// The highest rate of events at which no cycle reaches the threshold.
    Rate just_short(Rate cycles) const { return cycles * (std::max(threshold_, 1U) - 1); }

    std::uint32_t threshold_;
    bool edge_;
    bool inverted_;
};

std::uint64_t in_a_second(Rate rate) { return Flow::whole_events(rate * 1'000'000'000); }

}  // namespace

void Traffic::set_rate(Source source, double per_second, Duration uptime) {
    const CycleTest test(source.select);
    const Rate wanted = Flow(per_second).per_ns();
    const Rate cycles = per_ns(clock_source);
    if (!test.counts_events() && wanted > test.fastest(cycles)) {
        throw Refusal(EINVAL,
                      "With a threshold or edge this event counts cycles; give at most {} a second, or first "
                      "raise the rate of clockticks.",
                      in_a_second(test.fastest(cycles)));
    }
    const Rate events = test.events_for(wanted, cycles);
    if (const Rate fastest = Flow(0x1p40).per_ns(); events > fastest) {
        throw Refusal(EINVAL,
                      "That takes {} events a second, and a box counts at most {}; give a lower rate.",
                      in_a_second(events), in_a_second(fastest));
    }
    changes_.push_back({uptime, source.raw(), events});
}

const Traffic::Stream& Traffic::stream_of(Source source) {
    const CycleTest test(source.select);
    const auto [entry, is_new] = streams_.try_emplace(source);
    Stream& stream = entry->second;
    if (is_new) {
        stream.events_per_ns = Flow(typical_(source.raw())).per_ns();
        stream.cycles_per_ns = Flow(typical_(clock_source)).per_ns();
        stream.counted.set_per_ns(test.counted(stream.events_per_ns, stream.cycles_per_ns), {});
    }
    for (; stream.changes_seen < changes_.size(); ++stream.changes_seen) {
        const RateChange& change = changes_[stream.changes_seen];
        if (change.raw == source.raw()) stream.events_per_ns = change.per_ns;
        if (change.raw == clock_source) stream.cycles_per_ns = change.per_ns;
        stream.counted.set_per_ns(test.counted(stream.events_per_ns, stream.cycles_per_ns), change.at);
    }
    return stream;
}

}  // namespace perfcore::emulator::intel_uncore
