#include "core/driver/matching.hpp"

#include <array>

namespace perfcore {
namespace {

class Matching {
public:
    explicit Matching(std::span<const Candidate> candidates)
        : candidates_(candidates), counter_of_(candidates.size(), unseated) {}

    std::optional<std::vector<CounterIndex>> solve() && {
        for (unsigned event = 0; event < candidates_.size(); ++event) {
            if (const auto current = candidates_[event].current) programmed(event, *current);
        }
        for (unsigned event = 0; event < candidates_.size(); ++event) {
            if (counter_of_[event] == unseated && !augment(event)) return std::nullopt;
        }
        return std::move(counter_of_);
    }

private:
    static constexpr CounterIndex unseated = max_counters;

    void programmed(unsigned event, CounterIndex counter) {
        counter_of_[event] = counter;
        owner_[counter] = static_cast<std::uint8_t>(event);
        taken_.set(counter);
    }

    // A breadth-first search from the newcomer, through the owners of the counters that it wants, to a free
    // one.
    bool augment(unsigned newcomer) {
        std::array<std::uint8_t, max_counters> wanted_by{};
        CounterMask seen;
        std::array<std::uint8_t, max_counters + 1> frontier{static_cast<std::uint8_t>(newcomer)};
        for (std::size_t next = 0, reached = 1; next < reached; ++next) {
            const CounterMask options = candidates_[frontier[next]].event->allowed_counters & ~seen;
            seen |= options;
            for (CounterIndex counter = 0; counter < max_counters; ++counter) {
                if (!options[counter]) continue;
                wanted_by[counter] = frontier[next];
                if (taken_[counter]) {
                    frontier[reached++] = owner_[counter];
                    continue;
                }
                for (CounterIndex freed = counter; freed != unseated;) {
                    const CounterIndex left = counter_of_[wanted_by[freed]];
                    programmed(wanted_by[freed], freed);
                    freed = left;
                }
                return true;
            }
        }
        return false;
    }

    std::span<const Candidate> candidates_;
    std::vector<CounterIndex> counter_of_;
    std::array<std::uint8_t, max_counters> owner_{};
    CounterMask taken_;
};

}  // namespace

std::optional<std::vector<CounterIndex>> match_counters(std::span<const Candidate> candidates) {
    return candidates.size() <= max_counters ? Matching(candidates).solve() : std::nullopt;
}

std::optional<std::vector<CounterIndex>> Pmu::fit(std::span<const Candidate> candidates) const {
    return match_counters(candidates);
}

}  // namespace perfcore
