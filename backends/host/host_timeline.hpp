#pragma once

#include <map>
#include <memory>
#include <vector>

#include "backends/host/kernel_event.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::host {

/// A group that waits for the same exec as a timeline.
class TimelineFollower {
public:
    virtual ~TimelineFollower() = default;
    virtual void begin_now() = 0;
};

/// A task's time: the time_enabled of a `dummy` event that is never stopped.
class HostTimeline final : public TaskTimeline {
public:
    /// Refuses with ESRCH unless the pid still stands for that task afterwards.
    HostTimeline(System system, TaskId task, bool inherit, bool enable_on_exec);

    Duration elapsed() override;
    bool awaits_exec() override;
    void begin_now() override;

    /// Whether the kernel says that the task has not run since this began.
    bool is_unused();
    bool enable_on_exec() const { return dummy_.spec().request.enable_on_exec; }
    /// Has `begin_now` begin this group too.
    void follow(std::weak_ptr<TimelineFollower> group);

private:
    // When a child has inherited every event, the kernel may swap its context with its parent's at a switch,
    // and then refuses new siblings. One event that is not inherited prevents that.
    std::unique_ptr<KernelEvent> anchor_;
    KernelEvent dummy_;
    bool waiting_;
    Duration elapsed_{};
    std::vector<std::weak_ptr<TimelineFollower>> groups_;
};

/// Groups that are opened before their task runs again have the same children, and so share a timeline. That
/// is the rule for the groups of one `perfcore stat -p`.
class HostTimelines {
public:
    /// The last one to begin that waits for no exec, or null.
    std::shared_ptr<HostTimeline> latest(TaskId task, bool inherit) const;
    std::shared_ptr<HostTimeline> begin(System system, TaskId task, bool inherit, bool enable_on_exec);

private:
    std::map<std::pair<TaskId, bool>, std::weak_ptr<HostTimeline>> latest_;
    std::size_t size_after_sweep_ = 0;
};

}  // namespace perfcore::host
