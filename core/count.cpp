#include "core/count.hpp"

#include "core/context.hpp"

namespace perfcore {
namespace {

void add_totals(const Event& event, Count& count) {
    const Duration unread = event.ledger.attached() ? event.group->place->update() : Duration::zero();
    if (unread > Duration::zero()) count.stale = true;
    count.total_so_far += event.ledger.total_so_far(unread);
    count.total += event.ledger.total();
    count.total_at_reset += event.ledger.total_at_reset();
}

std::pair<Count::State, std::string> state_of(const Event& event) {
    using enum Count::State;
    const Group& group = *event.group;
    if (event.state == Event::Switch::error) return {error, event.error};
    if (group.task_ended) return {off, "Its task has exited."};
    if (event.attr.enable_on_exec && (event.state == Event::Switch::off || awaits_unseen_exec(event))) {
        return {off, "It is enabled when its task calls exec."};
    }
    if (event.state == Event::Switch::off) return {off, ""};
    if (group.leader().state == Event::Switch::error)
        return {inactive, "Its leader is in error. " + group.leader().error};
    if (!group.is_live(event) || awaits_unseen_exec(group.leader())) return {inactive, "Its leader is off."};
    if (group.place->running()) return {active, ""};
    return {inactive, group.context.why_waiting(*group.place)};
}

}  // namespace

Count count_of(const Event& event) {
    Count count{.shape = event.shape};
    add_totals(event, count);
    for (const Event* child : event.children) add_totals(*child, count);
    std::tie(count.state, count.reason) = state_of(event);
    return count;
}

bool awaits_unseen_exec(const Event& event) {
    if (!event.attr.enable_on_exec) return false;
    const auto timeline = event.slot->event().timeline();
    return timeline && timeline->awaits_exec();
}

}  // namespace perfcore
