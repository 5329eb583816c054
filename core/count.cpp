#include "core/count.hpp"

#include "core/scheduling/context.hpp"

namespace perfcore {
namespace {

// Takes a reading, and returns how far short of now it falls.
Duration update(const Event& event) {
    return event.baselines.attached() ? Reconciler::update_totals(*event.group->sched) : Duration::zero();
}

std::pair<Count::State, std::string> state_of(const Event& event) {
    using enum Count::State;
    const Group& group = *event.group;
    if (event.state == Event::Switch::error) return {error, *event.error};
    if (group.target_ended)
        return {off, event.attr.target.cgroup ? "Its cgroup has been removed." : "Its task has exited."};
    if (event.attr.enable_on_exec && (event.state == Event::Switch::off || awaits_unseen_exec(event))) {
        return {off, "It is enabled when its task calls exec."};
    }
    if (event.state == Event::Switch::off) return {off, ""};
    if (group.leader().state == Event::Switch::error)
        return {inactive, "Its leader is in error. " + *group.leader().error};
    if (!group.is_live(event) || awaits_unseen_exec(group.leader())) return {inactive, "Its leader is off."};
    if (group.sched->running()) return {active, ""};
    return {inactive, group.context.why_waiting(*group.sched)};
}

}  // namespace

void take_readings(const Event& event) {
    update(event);
    for (const Event* child : event.children.all()) update(*child);
}

bool is_pending(const Event& event) {
    const SchedGroup& sched = *event.group->sched;
    return event.baselines.attached() && sched.reconciler() != nullptr && !sched.running();
}

Count count_of(const Event& event, Time read_at) {
    const Duration unread = update(event);
    auto [state, reason] = state_of(event);
    Count count{.read_at = read_at,
                .state = state,
                .reason = std::move(reason),
                .stale = unread > Duration::zero(),
                .total = event.baselines.total(),
                .enabled_so_far = event.baselines.enabled_so_far(unread),
                .total_at_reset = event.baselines.total_at_reset(),
                .shape = event.shape};
    for (const Event* child : event.children.all()) {
        const Duration childs_unread = update(*child);
        count.stale = count.stale || childs_unread > Duration::zero();
        count.total += child->baselines.total();
        count.enabled_so_far += child->baselines.enabled_so_far(childs_unread);
        count.total_at_reset += child->baselines.total_at_reset();
    }
    return count;
}

}  // namespace perfcore
