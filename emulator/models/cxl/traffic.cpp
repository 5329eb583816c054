#include "emulator/models/cxl/traffic.hpp"

#include <algorithm>
#include <bit>

namespace perfcore::emulator::cxl {
namespace {

using Amount = Flow::Amount;

constexpr std::pair<std::uint32_t, unsigned> clock_event{0x1E98'0000, 0};

// Decoders 0 to 3 get 40, 30, 20 and 10%.
std::map<std::uint32_t, Amount> split_among_decoders(Amount all) {
    const Amount tenth = all / 10;
    return {{0, all - (6 * tenth)}, {1, 3 * tenth}, {2, 2 * tenth}, {3, tenth}};
}

// The clock is no decoder's traffic, so the filter lets it through.
bool is_filtered(const Selection& selection, std::pair<std::uint32_t, unsigned> event) {
    return selection.decoder && event != clock_event;
}

bool meets_condition(const Selection& selection, Amount in_a_cycle) {
    if (selection.threshold == 0) return in_a_cycle > 0;
    return selection.invert ? in_a_cycle <= selection.threshold : in_a_cycle >= selection.threshold;
}

}  // namespace

Rates::ByDecoder Rates::of(Event event) const {
    if (const auto found = changed_.find(event); found != changed_.end()) return found->second;
    const auto [group, bit] = event;
    const double usual = event == clock_event ? 1e9 : arbitrary_rate((std::uint64_t{group} * 32) + bit, 4e7);
    return split_among_decoders(Flow(usual).per_ns());
}

void Rates::set(const Selection& selection, Amount per_ns) {
    for (std::uint32_t left = selection.events; left != 0; left &= left - 1) {
        const Event event{selection.group, std::countr_zero(left)};
        const Amount share = per_ns / static_cast<unsigned>(std::popcount(left));
        per_ns -= share;
        if (is_filtered(selection, event)) {
            changed_.try_emplace(event, of(event)).first->second[*selection.decoder] = share;
        } else {
            changed_[event] = split_among_decoders(share);
        }
    }
}

Amount Rates::sum(const Selection& selection) const {
    Amount total = 0;
    for (std::uint32_t left = selection.events; left != 0; left &= left - 1) {
        const Event event{selection.group, std::countr_zero(left)};
        for (const auto& [decoder, rate] : of(event)) {
            if (!is_filtered(selection, event) || decoder == selection.decoder) total += rate;
        }
    }
    return total;
}

// Events are spread as evenly as can be: a quiet cycle has `fewest` of them and a busy one has one more, and
// no two cycles of the rarer kind are neighbours.
Amount Rates::per_ns(const Selection& selection) const {
    const Amount events = sum(selection);
    if (!selection.counts_cycles()) return events;
    const Amount cycles = sum({.group = clock_event.first, .events = 1});
    if (cycles == 0) return 0;

    const Amount fewest = events / cycles;
    const Amount busy = events % cycles;
    const Amount quiet = cycles - busy;
    const bool when_quiet = meets_condition(selection, fewest);
    const bool when_busy = meets_condition(selection, fewest + 1);
    if (selection.edge) return when_quiet != when_busy ? std::min(quiet, busy) : 0;
    return (when_quiet ? quiet : 0) + (when_busy ? busy : 0);
}

Duration Stream::time_of(Uint128 more, Duration from) const {
    constexpr Duration next{1};
    constexpr Duration never = std::chrono::hours{24 * 365 * 100};
    if (more == 0) return from + next;
    if (per_ns() == 0) return Duration::max();
    const Amount missing = (more * Flow::one_event) - (amount(from) % Flow::one_event);
    const Uint128 wait = (missing + per_ns() - 1) / per_ns();
    return wait < nanoseconds(never) ? from + Duration{static_cast<Duration::rep>(wait)} : Duration::max();
}

Traffic::Followed& Traffic::followed(const Selection& selection) {
    if (const auto found = streams_.find(selection); found != streams_.end()) return found->second;
    Rates then;
    Stream stream(then.per_ns(selection));
    for (const RateChange& change : history_) {
        then.set(change.selection, change.per_ns);
        stream.set_per_ns(then.per_ns(selection), change.at);
    }
    return streams_.emplace(selection, Followed{stream}).first->second;
}

void Traffic::set_rate(const Selection& selection, double per_second, Duration at) {
    const Amount per_ns = Flow(per_second).per_ns();
    if (selection.counts_cycles()) {
        Followed& cycles = followed(selection);
        cycles.stream.set_per_ns(per_ns, at);
        cycles.dictated = true;
        return;
    }
    history_.push_back({at, selection, per_ns});
    rates_.set(selection, per_ns);
    for (auto& [other, each] : streams_) {
        if (other.group == selection.group && (other.events & selection.events) != 0) each.dictated = false;
        if (!each.dictated) each.stream.set_per_ns(rates_.per_ns(other), at);
    }
}

}  // namespace perfcore::emulator::cxl
