// This part of Session decides what a client may name, holds the tasks that it counts, and withdraws the
// events that it may no longer have.

#include "base/pidfd.hpp"
#include "base/text.hpp"
#include "daemon/session/session.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::daemon {

Session::HiddenNames Session::hidden_names() const {
    if (peer_.is_trusted()) return {};
    for (const ManagedPmu& pmu : service_.core().pmus()) {
        if (!pmu.info().counts_tracepoints) continue;
        if (auto objection = service_.grants().objection(peer_, pmu.info(), {.tracepoints = true}))
            return {&pmu.info(), std::move(objection)};
    }
    return {};
}

// An inheriting event goes on after its task's exit, and only a process's loss of its events can be noticed.
// So a trusted client's threads are spared a descriptor each.
std::shared_ptr<TaskWatch::Claim> Session::claim(TaskId task, bool inherit) {
    TaskWatch& tasks = *service_.tasks();
    tasks.review(task.pid);
    const auto on_lapse = [this](const TaskWatch::Claim& lapsed, const Refusal& why) {
        for (auto& [handle, open] : handles_.all()) {
            if (open.claim.get() == &lapsed) handles_.withdraw_group(open, why);
        }
    };
    if (peer_.is_trusted() && inherit && !leads_process(task.pid)) return nullptr;
    return tasks.claim(task, peer_.is_trusted() ? nullptr : &*ptrace_check_, on_lapse);
}

std::shared_ptr<TaskWatch::Claim> Session::claim(TaskId task, Pid pid, bool inherit) {
    auto claimed = claim(task, inherit);
    if (!ptrace_check_->means(pid, task.pid))
        throw Refusal(ESRCH, "There is no task {}; it may have exited.", pid);
    return claimed;
}

CgroupPath Session::cgroup_root() const {
    const auto shown = ptrace_check_ ? ptrace_check_->cgroup_root() : std::nullopt;
    const auto root = shown ? service_.cgroups().from_proc(*shown) : CgroupPath{};
    if (root) return *root;
    throw Refusal(EACCES,
                  "Your cgroup namespace is outside the daemon's cgroup mount; run the daemon on the host.");
}

Ref<const Cgroup> Session::find_cgroup(const std::string& typed) const {
    const CgroupPath path = cgroup_root() / CgroupPath(typed);
    if (!service_.grants().covers(peer_, path)) {
        throw Refusal(
            EACCES,
            "User {} may not count the cgroup {}; that takes an [[access]] entry with it or an ancestor in "
            "cgroups.",
            peer_.uid, quote(typed));
    }
    if (auto cgroup = service_.cgroups().find(path)) return cgroup;
    throw Refusal(ENOENT, "There is no cgroup {}; give its path from the cgroup mount.", quote(typed));
}

void Session::review_task(const OpenEvent& open) {
    if (open.claim) service_.tasks()->review(open.event->attr.target.task->pid);
}

void Session::review_rights() {
    if (peer_.is_trusted()) return;
    const Grants& grants = service_.grants();
    for (auto& [handle, open] : handles_.all()) {
        const Event* event = open.event;
        if (event == nullptr) continue;
        const PmuInfo& pmu = event->pmu.info();
        const Rights needed = rights_needed(pmu, event->attr, leader_of(*event).attr);
        if (const auto objection = grants.objection(peer_, pmu, needed))
            handles_.withdraw_group(open, *objection);
    }
    if (const auto objection = grants.objection(peer_)) subscriber_.sink.dismiss(*objection);
}

}  // namespace perfcore::daemon
