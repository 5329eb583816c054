// What a session may name, how it holds a task, and how it loses the events that it may no longer have.

#include "core/scheduling/group.hpp"
#include "daemon/session/session.hpp"
#include "proto/events/encoding.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::daemon {

const PmuInfo* Session::hidden_pmu(std::string_view event) const {
    if (peer_.is_trusted()) return nullptr;
    for (const ManagedPmu& pmu : service_.core().pmus()) {
        if (!pmu.info().counts_tracepoints) continue;
        const auto objection = service_.grants().objection(peer_, pmu.info(), {.tracepoints = true});
        if (!objection) break;
        if (events::is_tracepoint(events::parse_event(event).head)) throw Refusal(*objection);
        return &pmu.info();
    }
    return nullptr;
}

std::shared_ptr<TaskWatch::Claim> Session::claim(TaskId task, Pid pid) {
    TaskWatch& tasks = *service_.tasks();
    tasks.review(task.pid);
    auto claim = tasks.claim(task, peer_.is_trusted() ? nullptr : &*ptrace_check_,
                             [this](const TaskWatch::Claim& lapsed, const Refusal& why) {
                                 for (const auto& [handle, open] : open_) {
                                     if (open.claim.get() == &lapsed) withdraw_group(open, why);
                                 }
                             });
    if (!ptrace_check_->means(pid, task.pid))
        throw Refusal(ESRCH, "There is no task {}; it may have exited.", pid);
    return claim;
}

void Session::review_task(const OpenEvent& open) {
    if (open.claim) service_.tasks()->review(open.event->attr.target.task->pid);
}

void Session::review_rights() {
    if (peer_.is_trusted()) return;
    const Grants& grants = service_.grants();
    for (const auto& [handle, open] : open_) {
        const Event* event = open.event;
        if (event == nullptr) continue;
        const PmuInfo& pmu = event->pmu.info();
        const Rights needed = rights_needed(pmu, event->attr, event->group->leader().attr);
        if (const auto objection = grants.objection(peer_, pmu, needed)) withdraw_group(open, *objection);
    }
    if (const auto objection = grants.objection(peer_)) sink_.dismiss(*objection);
}

// The events are closed, so that nothing can start them again, and their handles keep the last counts.
void Session::withdraw_group(const OpenEvent& member, const Refusal& why) {
    const OpenEvents group = group_of(member);
    std::vector<Event*> events;
    const auto handles = std::make_shared<std::vector<std::int64_t>>();
    for (const OpenEvent* open : group) {
        events.push_back(open->event);
        handles->push_back(open->number());
    }
    std::vector<Count> counts = service_.core().read(events);
    service_.core().close_all(events);

    for (auto last = counts.begin(); OpenEvent * open : group) {
        last->state = Count::State::error;
        last->reason = fmt::format("Its group was stopped for good. {}", why.what());
        open->remains = std::make_unique<OpenEvent::Remains>(OpenEvent::Remains{std::move(*last++), handles});
        open->event = nullptr;
        open->claim.reset();
        open->as_event_of_pmu = {};
        open->as_descriptors = {};
    }
}

}  // namespace perfcore::daemon
