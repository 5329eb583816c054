#include "core/driver/matching.hpp"

#include <deque>
#include <random>
#include <set>

#include "tests/support/catch.hpp"

namespace perfcore::testing {
namespace {

using Counters = std::vector<CounterIndex>;

struct Wishes {
    void add(unsigned long mask, std::optional<CounterIndex> current = std::nullopt) {
        events.emplace_back().allowed_counters = mask;
        candidates.push_back({&events.back(), current});
    }
    std::deque<PmuEvent> events;
    std::vector<Candidate> candidates;
};

bool fits_by_trying_everything(std::span<const Candidate> rest, CounterMask taken = {}) {
    if (rest.empty()) return true;
    for (CounterIndex n = 0; n < 5; ++n) {
        const bool usable = rest.front().event->allowed_counters[n] && !taken[n];
        if (usable && fits_by_trying_everything(rest.subspan(1), CounterMask(taken).set(n))) return true;
    }
    return false;
}

}  // namespace

TEST_CASE("A newcomer takes the lowest free counter and moves nobody") {
    Wishes wishes;
    wishes.add(0b1111);
    wishes.add(0b1111, 0);
    wishes.add(0b1111, 2);
    CHECK(match_counters(wishes.candidates) == Counters{1, 0, 2});
}

TEST_CASE("A constrained newcomer moves only the event in its way") {
    Wishes wishes;
    wishes.add(0b111, 0);
    wishes.add(0b111, 1);
    wishes.add(0b001);
    CHECK(match_counters(wishes.candidates) == Counters{2, 1, 0});
}

TEST_CASE("Matching finds an assignment whenever one exists") {
    std::mt19937 random(1);
    for (int round = 0; round < 2000; ++round) {
        CAPTURE(round);
        Wishes wishes;
        while (wishes.candidates.size() < 6) {
            wishes.add(random() % 32);
            const auto counters = match_counters(wishes.candidates);
            REQUIRE(counters.has_value() == fits_by_trying_everything(wishes.candidates));
            if (!counters) break;
            REQUIRE(std::set(counters->begin(), counters->end()).size() == wishes.candidates.size());
            for (std::size_t i = 0; i < counters->size(); ++i) {
                REQUIRE(wishes.events[i].allowed_counters[(*counters)[i]]);
                wishes.candidates[i].current = (*counters)[i];
            }
        }
    }
}

}  // namespace perfcore::testing
