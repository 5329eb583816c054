#include "core/scheduling/scheduler.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace perfcore {
namespace {

// For how many windows after a write limit last held something up the queues stay ordered by time really
// run. That is long enough to repay what one exhausted window can have cost an event.
constexpr int windows_to_repay = 8;

std::optional<std::string> why_it_cannot_fit(const ManagedPmu& pmu, const Place& place) {
    std::vector<Candidate> members;
    for (const auto& slot : place.lineup()) {
        if (&slot->pmu() == &pmu) members.push_back({.event = &slot->event()});
    }
    if (const auto counters = pmu.counters(); counters && members.size() > *counters) {
        return fmt::format(
            "Its group has {} events, too many for {}; split it, or raise counters in a [[policy]].",
            members.size(), pmu.describe_counters());
    }
    if (can_ever_fit(pmu, members)) return std::nullopt;
    return fmt::format("Its group can no longer fit on {}; {}.", pmu.describe_counters(),
                       pmu.driver.remedy_for_misfit());
}

std::string usual_reason_to_wait(const ManagedPmu& pmu) {
    if (pmu.policy.mux != Mux::off)
        return fmt::format("It is waiting for its turn on {}.", pmu.describe_counters());
    return fmt::format(
        "There is no room for it on {}, and multiplexing is off; it starts when counters come free. "
        "Count fewer events, or set mux in a [[policy]].",
        pmu.describe_counters());
}

}  // namespace

Scheduler::Scheduler(ManagedPmu& pmu, const ContextTime& context, std::function<RankedQueues()> queues)
    : agenda_(context.agenda()),
      pmu_(pmu),
      context_(context),
      queues_(std::move(queues)),
      stage_(agenda_, &pmu, &pmu.driver.instance(context.cpu())),
      usual_reason_(usual_reason_to_wait(pmu)),
      replan_(agenda_, [this] { plan(); }),
      tick_(agenda_.clock(), agenda_.as_operation([this] { tick(); })) {
    stage_.on_stop = [this](Place& place) { account_service(place); };
}

void Scheduler::note_change(Place& place, bool stays_enabled) {
    if (std::erase(holders_, &place) > 0 && stays_enabled) holders_.push_back(&place);
    replan();
}

void Scheduler::switch_out(const ContextTime& task) {
    stage_.withdraw_all(task);
    std::erase_if(holders_, [&](const Place* place) { return &place->context() == &task; });
    replan();
}

void Scheduler::policy_changed() {
    usual_reason_ = usual_reason_to_wait(pmu_);
    tick_.cancel();
    stage_.forget_pace();
    limit_binds_until_ = Time::min();
    replan();
}

void Scheduler::plan() {
    Decision decision = decide(pmu_, context_.cpu(), queues(), stage_, incumbents());
    for (Place* place : decision.refused) {
        place->fail(
            fmt::format("A pinned group must always run, and other pinned or exclusive groups left it no "
                        "room on {}; enable "
                        "it again once they have gone, or do not pin it.",
                        pmu_.describe_counters()));
    }
    holders_.clear();
    for (const Placed& placed : decision.plan) {
        if (!placed.place->pinned()) holders_.push_back(placed.place);
    }
    overflowed_ = std::move(decision.overflowed);
    claimed_ = decision.claimed;
    stage_.adopt(std::move(decision.plan), context_.cpu());

    // As in Linux, only a tick with nothing to do stops the ticks. Otherwise quick task switches could put
    // off every rotation for ever.
    if (!overflowed_.empty() && !tick_.armed()) {
        limit_binds_until_ = Time::min();
        for (Place* place : stage_.running()) account_service(*place);
        arm_tick(agenda_.now());
    }
    if (stage_.deferred() && tick_.armed()) note_that_limit_binds();
}

// What is really running has the first claim to go on, also when multiplexing has only just been turned off.
std::vector<Place*> Scheduler::incumbents() const {
    if (pmu_.policy.mux != Mux::off) return {};
    std::vector<Place*> places;
    std::ranges::copy_if(stage_.running(), std::back_inserter(places),
                         [](const Place* place) { return !place->pinned(); });
    std::ranges::copy_if(holders_, std::back_inserter(places),
                         [](const Place* place) { return !place->running(); });
    return places;
}

void Scheduler::tick() {
    if (overflowed_.empty()) {
        limit_binds_until_ = Time::min();
        return;
    }
    if (!task_stood_still()) {
        for (Place* place : stage_.running()) account_service(*place);
        bool turned = false;
        for (Queue* queue : overflowed_) turned = turn(*queue) || turned;
        if (turned) ++pmu_.stats.rotations;
        tick_.arm(Time::max());  // so that planning sees the ticks as running
        plan();
    }
    if (stage_.paced_until() > tick_due_ + pmu_.policy.mux_interval) note_that_limit_binds();
    arm_tick(tick_due_);
}

void Scheduler::arm_tick(Time after) {
    const Policy& policy = pmu_.policy;
    if (pace_of(policy.write_limits, Writes{1}) > policy.mux_interval) note_that_limit_binds();
    const Time now = agenda_.now();
    const Time on_the_beat = after + policy.mux_interval;
    tick_due_ = std::max(on_the_beat > now ? on_the_beat : now + policy.mux_interval, stage_.paced_until());
    tick_.arm(tick_due_);
}

bool Scheduler::turn(Queue& queue) {
    std::vector<Place*> placed;
    std::ranges::copy_if(holders_, std::back_inserter(placed),
                         [&](const Place* place) { return place->queue == &queue; });

    if (placed.empty()) {  // the group at the head does not fit, and must not block the rest for good
        const auto head = std::ranges::find_if(
            queue.places(), [&](const Place& place) { return place.may_run_on(context_.cpu()); });
        placed.push_back(&*head);
    } else if (limit_binds()) {
        return true;  // crediting the time really run has already ordered the queue
    } else {
        placed.resize(pmu_.policy.mux == Mux::spread ? queue.spread_step(placed.size()) : 1);
    }
    for (Place* place : placed) queue.send_to_tail(*place);
    return !placed.empty();
}

// While a write limit decides when plans are applied, taking turns would let a client that opens and closes
// in step with it skew the shares. So the queue is ordered by the time that each place has really run.
void Scheduler::account_service(Place& place) {
    const Time now = agenda_.now();
    const Duration ran = now - *std::exchange(place.serving_since, now);
    if (limit_binds() && !place.pinned() && place.queue != nullptr) place.queue->credit(place, ran);
}

void Scheduler::note_that_limit_binds() {
    limit_binds_until_ = agenda_.now() + windows_to_repay * longest_window(pmu_.policy.write_limits);
}

// A task that is scheduled on its own gets ticks while it sleeps, and turning its queue then would only waste
// writes.
bool Scheduler::task_stood_still() {
    if (context_.cpu() || stage_.running().empty()) return false;
    const Duration time = stage_.running().front()->time();
    return std::exchange(task_time_at_tick_, time) == time;
}

std::string Scheduler::why_waiting(const Place& place) const {
    if (place.stage == &stage_) {
        if (const auto rival = pmu_.driver.instance(context_.cpu()).budget().rival()) {
            return fmt::format(
                "Another perfcored (process {}) is using {}, and it starts when that one has finished. Count "
                "through one daemon to share the counters.",
                *rival, pmu_.name());
        }
        return fmt::format("It has a counter of {}, and starts when the write limit allows.", pmu_.name());
    }
    if (!place.known_to_fit) {
        if (auto misfit = why_it_cannot_fit(pmu_, place)) return std::move(*misfit);
        place.known_to_fit = true;
    }
    if (claimed_) return fmt::format("An exclusive group holds {}.", pmu_.name());
    return usual_reason_;
}

}  // namespace perfcore
