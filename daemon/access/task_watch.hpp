#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>

#include "backends/host/kernel_event.hpp"
#include "base/error.hpp"
#include "base/machine.hpp"
#include "base/poller.hpp"

namespace perfcore::daemon {

class PtraceCheck;

/// The real tasks that clients count, each held by a pidfd.
///
/// The kernel checks a task once, at the open. The daemon opens a task again whenever a group moves to
/// another SchedGroup, and with its own privileges, so it must check each time that the pid is still that
/// task's, and that the task has not become one that its clients could not trace.
class TaskWatch {
    struct Task;

public:
    class Claim;
    using Held = std::vector<std::shared_ptr<Task>>;
    using OnLapse = std::function<void(const Claim&, const Refusal&)>;

    /// One client's hold on one task, shared by its events there.
    class Claim {
    public:
        Claim(std::shared_ptr<Task> task, const PtraceCheck* check, OnLapse on_lapse);
        Claim(const Claim&) = delete;
        Claim& operator=(const Claim&) = delete;
        ~Claim();

    private:
        friend class TaskWatch;
        std::shared_ptr<Task> task_;
        const PtraceCheck* check_;
        OnLapse on_lapse_;
    };

    struct Handlers {
        std::function<void(TaskId)> exited;
        std::function<void(TaskId)> dropped;  ///< The kernel has taken its events, and it lives on.
    };

    /// The watch for the kernel's dropping a task's events.
    struct Saved {
        TaskId task;
        SavedDescriptor event{};
        unsigned uid = 0;
        unsigned gid = 0;
    };

    TaskWatch(host::System system, std::filesystem::path proc, Poller& poller, Handlers handlers);

    const std::filesystem::path& proc() const { return proc_; }

    /// Refuses if the task has gone, or if `check` finds that the client could not trace it. A trusted client
    /// has no check.
    /// `on_lapse` must close the events that have the claim, and so end it.
    std::shared_ptr<Claim> claim(TaskId task, const PtraceCheck* check, OnLapse on_lapse);

    /// Acts on an exit that has not been heard of yet, and on claims that have lapsed. It must not be called
    /// within an operation of the core.
    void review(Pid pid);
    void review_all();
    /// Whether `review` would find nothing. It changes nothing, so the backend can ask at any time.
    bool may_open(Pid pid) const;

    std::vector<Saved> save(LentDescriptors& lent) const;
    /// Holds those tasks that are still there until the result is dropped, by when they must have claims.
    Held restore(std::span<const Saved> saved, ReceivedDescriptors& received);

private:
    std::shared_ptr<Task> find(Pid pid) const;
    std::shared_ptr<Task> hold(TaskId id);
    bool is_gone(const Task& task) const;
    void watch_for_drop(Task& task);
    void note_drop(Task& task);
    void end(Task& task);
    std::map<std::shared_ptr<Claim>, Refusal> lapsed_claims(const Task& task) const;

    host::Kernel& kernel_;
    const Machine& machine_;
    std::filesystem::path proc_;
    Poller& poller_;
    Handlers handlers_;
    std::map<Pid, std::weak_ptr<Task>> living_;
};

}  // namespace perfcore::daemon
