#pragma once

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

/// A task's time, or a cgroup's on one CPU: that of a `dummy` event that is never stopped.
class HostTimeline final : public TaskTimeline {
public:
    struct Saved {
        std::optional<KernelEvent::Saved> anchor;
        KernelEvent::Saved dummy;
        bool waiting = false;
        Duration elapsed{};
    };

    /// Refuses with ESRCH unless the pid still stands for that task afterwards.
    HostTimeline(System system, TaskId task, bool inherit, bool enable_on_exec);
    HostTimeline(System system, int cgroup, int cpu);
    HostTimeline(System system, const Saved& saved, ReceivedDescriptors& received);
    Saved save(LentDescriptors& lent) const;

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

}  // namespace perfcore::host
