#include "core/scheduling/planner.hpp"

#include <algorithm>
#include <set>

#include "core/accounting/place.hpp"
#include "core/hardware/stage.hpp"

namespace perfcore {
namespace {

// For a PMU that policy alone limits: the numbers of counters that exist only in our books.
std::vector<CounterIndex> number_counters(std::span<const Candidate> candidates) {
    std::set<CounterIndex> taken;
    for (const Candidate& candidate : candidates) {
        if (candidate.current) taken.insert(*candidate.current);
    }
    std::vector<CounterIndex> counters;
    CounterIndex next = 0;
    for (const Candidate& candidate : candidates) {
        while (taken.contains(next)) ++next;
        counters.push_back(candidate.current ? *candidate.current : next++);
    }
    return counters;
}

class Planner {
public:
    Planner(const ManagedPmu& pmu, std::optional<Cpu> cpu, const Stage& stage)
        : pmu_(pmu), cpu_(cpu), stage_(stage) {}

    // One failure takes every later place of the queue with it.
    void place_pinned(Queue& queue) {
        bool failed = false;
        for (Place& place : queue.places()) {
            if (!eligible(place)) continue;
            failed = failed || !try_place(place);
            if (failed) decision_.refused.push_back(&place);
        }
    }

    void place_in_turn(Queue& queue) {
        for (Place& place : queue.places()) {
            if (!eligible(place) || try_place(place)) continue;
            decision_.overflowed.push_back(&queue);
            return;
        }
    }

    void keep(Place& incumbent) {
        if (eligible(incumbent)) try_place(incumbent);
    }

    void place_whatever_fits(Queue& queue) {
        const std::set<const Place*> kept(placed_.begin(), placed_.end());
        for (Place& place : queue.places()) {
            if (decision_.claimed || candidates_.size() == pmu_.counters()) return;
            if (eligible(place) && !kept.contains(&place)) try_place(place);
        }
    }

    Decision finish() && {
        const auto counters =
            pmu_.info().counters ? *pmu_.driver.fit(candidates_) : number_counters(candidates_);
        auto next = counters.begin();
        for (Place* place : placed_) {
            Placed& placed = decision_.plan.emplace_back(Placed{.place = place});
            for (const auto& slot : place->lineup())
                placed.counters.push_back(&slot->pmu() == &pmu_ ? *next++ : 0);
        }
        return std::move(decision_);
    }

private:
    bool eligible(const Place& place) const { return place.may_run_on(cpu_) && !place.failing(); }

    // As in Linux, an exclusive group minds only its own queue. With multiplexing off it must not push
    // aside the incumbents of the other flexible queue either.
    bool stands_in_the_way(const Place& other, const Place& exclusive) const {
        return other.queue == exclusive.queue || (pmu_.policy.mux == Mux::off && !other.pinned());
    }

    bool try_place(Place& place) {
        const auto blocks = [&](const Place* other) { return stands_in_the_way(*other, place); };
        if (decision_.claimed || (place.exclusive() && std::ranges::any_of(placed_, blocks))) return false;

        const std::size_t before = candidates_.size();
        for (const auto& slot : place.lineup()) {
            if (&slot->pmu() == &pmu_) candidates_.push_back({&slot->event(), stage_.counter_of(*slot)});
        }
        if (!can_ever_fit(pmu_, candidates_)) {
            candidates_.resize(before);
            return false;
        }
        placed_.push_back(&place);
        decision_.claimed = place.exclusive();
        return true;
    }

    const ManagedPmu& pmu_;
    std::optional<Cpu> cpu_;
    const Stage& stage_;
    std::vector<Place*> placed_;
    std::vector<Candidate> candidates_;
    Decision decision_;
};

}  // namespace

Decision decide(const ManagedPmu& pmu, std::optional<Cpu> cpu, const RankedQueues& queues, const Stage& stage,
                std::span<Place* const> incumbents) {
    Planner planner(pmu, cpu, stage);
    for (Queues* context : queues) {
        if (context != nullptr) planner.place_pinned(context->pinned);
    }
    for (Place* incumbent : incumbents) planner.keep(*incumbent);
    for (Queues* context : queues) {
        if (context == nullptr) continue;
        if (pmu.policy.mux == Mux::off) {
            planner.place_whatever_fits(context->flexible);
        } else {
            planner.place_in_turn(context->flexible);
        }
    }
    return std::move(planner).finish();
}

bool can_ever_fit(const ManagedPmu& pmu, std::span<const Candidate> candidates) {
    if (const auto counters = pmu.counters(); counters && candidates.size() > *counters) return false;
    if (pmu.restrains_kernel() && !pmu.driver.kernel_has_room(candidates)) return false;
    return !pmu.info().counters || pmu.driver.fit(candidates).has_value();
}

}  // namespace perfcore
