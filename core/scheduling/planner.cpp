#include "core/scheduling/planner.hpp"

#include <algorithm>
#include <set>

#include "core/accounting/sched_group.hpp"
#include "core/hardware/reconciler.hpp"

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

bool has_room_for(const ManagedPmu& pmu, std::span<const Candidate> candidates) {
    if (const auto counters = pmu.counters(); counters && candidates.size() > *counters) return false;
    return !pmu.restrains_kernel() || pmu.driver.kernel_has_room(candidates);
}

class Planner {
public:
    /// Mostly the number of counters is all that keeps a group out. Then one `fit` of the whole plan is
    /// enough.
    enum class Fitting { at_the_end, each_group };

    Planner(const ManagedPmu& pmu, std::optional<Cpu> cpu, const Reconciler& reconciler, Fitting fitting)
        : pmu_(pmu), cpu_(cpu), reconciler_(reconciler), fitting_(fitting) {}

    /// Nothing if the driver turns down the plan, which takes `Fitting::at_the_end`.
    std::optional<Decision> decide(const RankedQueues& queues, std::span<SchedGroup* const> incumbents) && {
        for (Queues* context : queues) {
            if (context != nullptr) add_pinned(context->pinned);
        }
        for (SchedGroup* incumbent : incumbents) {
            if (eligible(*incumbent)) try_add(*incumbent);
        }
        for (Queues* context : queues) {
            if (context == nullptr) continue;
            pmu_.policy.mux == Mux::off ? add_whatever_fits(context->flexible)
                                        : add_in_turn(context->flexible);
        }
        return finish();
    }

private:
    // One failure takes every later group of the queue with it.
    void add_pinned(Queue& queue) {
        bool failed = false;
        for (SchedGroup& group : queue.groups()) {
            if (!eligible(group)) continue;
            failed = failed || !try_add(group);
            if (failed) decision_.refused.push_back(&group);
        }
    }

    void add_in_turn(Queue& queue) {
        for (SchedGroup& group : queue.groups()) {
            if (!eligible(group) || try_add(group)) continue;
            decision_.overflowed.push_back(&queue);
            return;
        }
    }

    void add_whatever_fits(Queue& queue) {
        const std::set<const SchedGroup*> kept(planned_.begin(), planned_.end());
        const Misfits* const known = queue.misfits.get();
        const bool still_holds = known != nullptr && known->cpu == cpu_ &&
                                 std::ranges::includes(lineups(planned_.size()), known->beside);
        auto& groups = queue.groups();
        const SchedGroup* last_misfit = nullptr;
        std::size_t planned_by_then = 0;
        for (auto group = still_holds ? groups.upper_bound(known->up_to) : groups.begin();
             group != groups.end() && !decision_.claimed && candidates_.size() != pmu_.counters(); ++group) {
            if (!eligible(*group) || kept.contains(&*group) || try_add(*group)) continue;
            last_misfit = &*group;
            planned_by_then = planned_.size();
        }
        if (last_misfit != nullptr)
            queue.misfits =
                std::make_unique<Misfits>(Misfits{last_misfit->rank(), cpu_, lineups(planned_by_then)});
    }

    std::optional<Decision> finish() {
        const auto counters =
            pmu_.info().counters ? pmu_.driver.fit(candidates()) : number_counters(candidates());
        if (!counters) return std::nullopt;
        auto next = counters->begin();
        decision_.plan.reserve(planned_.size());
        for (SchedGroup* group : planned_) {
            PlannedGroup& planned = decision_.plan.emplace_back(PlannedGroup{.group = group});
            for (const auto& shared : group->members())
                planned.counters.push_back(&shared->pmu() == &pmu_ ? *next++ : 0);
        }
        return std::move(decision_);
    }

    std::span<const Candidate> candidates() const { return {candidates_.data(), candidates_.size()}; }
    bool eligible(const SchedGroup& group) const { return group.may_run_on(cpu_) && !group.failing(); }

    /// Of the first so many planned groups.
    std::vector<Misfits::Lineup> lineups(std::size_t groups) const {
        std::vector<Misfits::Lineup> sorted;
        for (const SchedGroup* group : std::span(planned_.data(), groups))
            sorted.emplace_back(group->generation(), group->members().size());
        std::ranges::sort(sorted);
        return sorted;
    }

    // As in Linux, an exclusive group minds only its own queue. With multiplexing off it must not push
    // aside the incumbents of the other flexible queue either.
    bool stands_in_the_way(const SchedGroup& other, const SchedGroup& exclusive) const {
        return other.queue() == exclusive.queue() || (pmu_.policy.mux == Mux::off && !other.pinned());
    }

    bool try_add(SchedGroup& group) {
        const auto blocks = [&](const SchedGroup* other) { return stands_in_the_way(*other, group); };
        if (decision_.claimed || (group.exclusive() && std::ranges::any_of(planned_, blocks))) return false;

        const std::size_t before = candidates_.size();
        for (const auto& shared : group.members()) {
            if (&shared->pmu() == &pmu_)
                candidates_.push_back({&shared->event(), reconciler_.counter_of(*shared)});
        }
        if (!(fitting_ == Fitting::each_group ? can_ever_fit : has_room_for)(pmu_, candidates())) {
            candidates_.resize(before);
            return false;
        }
        planned_.push_back(&group);
        decision_.claimed = group.exclusive();
        return true;
    }

    const ManagedPmu& pmu_;
    std::optional<Cpu> cpu_;
    const Reconciler& reconciler_;
    Fitting fitting_;
    boost::container::small_vector<SchedGroup*, 16> planned_;
    boost::container::small_vector<Candidate, 16> candidates_;
    Decision decision_;
};

}  // namespace

Decision decide(const ManagedPmu& pmu, std::optional<Cpu> cpu, const RankedQueues& queues,
                const Reconciler& reconciler, std::span<SchedGroup* const> incumbents) {
    using enum Planner::Fitting;
    // With multiplexing off, a plan that is turned down would have replaced what is known of the misfits.
    auto decision = pmu.policy.mux != Mux::off
                        ? Planner(pmu, cpu, reconciler, at_the_end).decide(queues, incumbents)
                        : std::nullopt;
    if (!decision) decision = Planner(pmu, cpu, reconciler, each_group).decide(queues, incumbents);
    return std::move(decision).value();
}

bool can_ever_fit(const ManagedPmu& pmu, std::span<const Candidate> candidates) {
    return has_room_for(pmu, candidates) && (!pmu.info().counters || pmu.driver.fit(candidates).has_value());
}

}  // namespace perfcore
