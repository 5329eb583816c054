#include "daemon/access/task_watch.hpp"

#include <vector>

#include <fcntl.h>
#include <sys/stat.h>

#include "backends/host/drop_watch.hpp"
#include "base/pidfd.hpp"
#include "daemon/access/ptrace_check.hpp"

namespace perfcore::daemon {
namespace {

[[noreturn]] void refuse_exited_task() {
    throw Refusal(ESRCH, "The task has exited; choose one that is running.");
}

}  // namespace

struct TaskWatch::Task {
    Task(TaskWatch& watch, TaskId task) : owner(watch), id(task) {}
    ~Task() {
        if (!exited) owner.living_.erase(id.pid);
    }

    TaskWatch& owner;
    TaskId id;
    bool exited = false;
    FileDescriptor pidfd;
    bool pidfd_is_exact = false;  // If not, the pidfd is the whole process's.
    std::unique_ptr<Poller::Watch> exit_watch;
    std::unique_ptr<host::DropWatch> drop_watch;
    std::pair<unsigned, unsigned> owner_ids;  // These are its user and group when that watch began.
    std::map<const PtraceCheck*, std::weak_ptr<Claim>> claims;  // Trusted clients share the null key.
};

TaskWatch::Claim::Claim(std::shared_ptr<Task> task, const PtraceCheck* check, OnLapse on_lapse)
    : task_(std::move(task)), check_(check), on_lapse_(std::move(on_lapse)) {}

TaskWatch::Claim::~Claim() { task_->claims.erase(check_); }

TaskWatch::TaskWatch(host::System system, std::filesystem::path proc, Poller& poller, Handlers handlers)
    : kernel_(system.kernel),
      machine_(system.machine),
      proc_(std::move(proc)),
      poller_(poller),
      handlers_(std::move(handlers)) {}

std::shared_ptr<TaskWatch::Claim> TaskWatch::claim(TaskId task, const PtraceCheck* check, OnLapse on_lapse) {
    auto held = find(task.pid);
    if (!held) {
        held = hold(task);
        watch_for_drop(*held);
    }
    if (check != nullptr) {
        if (!held->pidfd) {
            throw Refusal(EACCES,
                          "The daemon cannot hold on to a task; it needs Linux 5.3 or later, and leave to "
                          "call pidfd_open.");
        }
        const auto facts = TaskFacts::read(proc_, task.pid);
        if (!facts || facts->exiting) refuse_exited_task();
        check->require_access(*facts);
    }
    if (held->id != task || is_gone(*held)) refuse_exited_task();
    auto claim = held->claims[check].lock();
    if (!claim) held->claims[check] = claim = std::make_shared<Claim>(held, check, std::move(on_lapse));
    return claim;
}

std::shared_ptr<TaskWatch::Task> TaskWatch::find(Pid pid) const {
    const auto found = living_.find(pid);
    return found != living_.end() ? found->second.lock() : nullptr;
}

std::shared_ptr<TaskWatch::Task> TaskWatch::hold(TaskId id) {
    constexpr unsigned of_thread = O_EXCL;  // This is PIDFD_THREAD of Linux 6.9.
    auto task = std::make_shared<Task>(*this, id);
    task->pidfd = open_pidfd(id.pid, of_thread);
    task->pidfd_is_exact = static_cast<bool>(task->pidfd);
    if (!task->pidfd) {
        const auto facts = TaskFacts::read(proc_, id.pid);  // This refuses if descriptors have run out.
        if (facts) task->pidfd = open_pidfd(facts->process);
    }
    if (machine_.find_task(id.pid) != id) refuse_exited_task();
    if (task->pidfd)
        task->exit_watch = poller_.watch(task->pidfd.get(), [this, &held = *task] { end(held); });
    living_[id.pid] = task;
    return task;
}

void TaskWatch::watch_for_drop(Task& task) {
    task.drop_watch =
        host::DropWatch::start(kernel_, task.id.pid, poller_, [this, &task] { note_drop(task); });
    struct stat folder{};
    if (task.drop_watch && ::stat((proc_ / fmt::format("{}", task.id.pid)).c_str(), &folder) == 0)
        task.owner_ids = {folder.st_uid, folder.st_gid};
}

void TaskWatch::note_drop(Task& task) {
    const auto [uid, gid] = task.owner_ids;
    const auto spent = std::move(task.drop_watch);
    try {
        watch_for_drop(task);  // This comes first, since an open waits for the exec to change the ids.
        const auto facts = TaskFacts::read(proc_, task.id.pid);
        // A later task with its pid can have its birth too, which /proc gives only in clock ticks.
        if (!facts || facts->exiting || facts->birth != task.id.birth || has_exited(task.pidfd)) return;
        // Without privilege it was an exec in another thread, which ended this one and took over its id.
        (facts->dumpable && facts->has_only(uid, gid) ? handlers_.exited : handlers_.dropped)(task.id);
    } catch (const Refusal&) {
        return;  // It cannot be told from an exit.
    }
}

bool TaskWatch::is_gone(const Task& task) const {
    return has_exited(task.pidfd) || (!task.pidfd_is_exact && machine_.find_task(task.id.pid) != task.id);
}

void TaskWatch::end(Task& task) {
    task.exited = true;
    living_.erase(task.id.pid);
    task.exit_watch.reset();
    task.drop_watch.reset();
    task.pidfd = {};
    handlers_.exited(task.id);
}

/// Refuses if it cannot tell, as when no descriptor is free.
std::map<std::shared_ptr<TaskWatch::Claim>, Refusal> TaskWatch::lapsed_claims(const Task& task) const {
    std::map<std::shared_ptr<Claim>, Refusal> lapsed;
    const bool has_unprivileged = task.claims.size() > task.claims.count(nullptr);
    const auto facts = has_unprivileged ? TaskFacts::read(proc_, task.id.pid) : std::nullopt;
    if (!facts || facts->exiting) return lapsed;
    for (const auto& [check, claim] : task.claims) {
        try {
            if (check != nullptr) check->require_access(*facts);
        } catch (const Refusal& refusal) {
            if (refusal.code() == EMFILE) throw;
            if (refusal.code() == EACCES) lapsed.emplace(claim.lock(), refusal);
        }
    }
    return lapsed;
}

void TaskWatch::review(Pid pid) {
    const auto task = find(pid);
    if (!task) return;
    try {
        if (is_gone(*task)) return end(*task);
        for (const auto& [claim, why] : lapsed_claims(*task)) claim->on_lapse_(*claim, why);
    } catch (const Refusal&) {
        return;  // Until the task can be checked, `may_open` says no.
    }
}

void TaskWatch::review_all() {
    std::vector<Pid> pids;
    for (const auto& [pid, task] : living_) pids.push_back(pid);
    for (const Pid pid : pids) review(pid);
}

std::vector<TaskWatch::Saved> TaskWatch::save(LentDescriptors& lent) const {
    std::vector<Saved> saved;
    for (const auto& [pid, held] : living_) {
        const auto task = held.lock();
        const auto [uid, gid] = task->owner_ids;
        if (task->drop_watch) saved.push_back({task->id, lent.add(task->drop_watch->fd()), uid, gid});
    }
    return saved;
}

TaskWatch::Held TaskWatch::restore(std::span<const Saved> saved, ReceivedDescriptors& received) {
    Held held;
    for (const Saved& each : saved) {
        try {
            const auto task = hold(each.task);
            task->owner_ids = {each.uid, each.gid};
            task->drop_watch = host::DropWatch::resume(received.take(each.event), poller_,
                                                       [this, &dropped = *task] { note_drop(dropped); });
            held.push_back(task);
        } catch (const Refusal&) {
            continue;  // Its claims will be refused for the same reason.
        }
    }
    return held;
}

bool TaskWatch::may_open(Pid pid) const {
    const auto task = find(pid);
    return !task || (lapsed_claims(*task).empty() && !has_exited(task->pidfd));
}

}  // namespace perfcore::daemon
