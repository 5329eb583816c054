#pragma once

#include <list>
#include <memory>
#include <vector>

#include "backends/host/host_timeline.hpp"
#include "backends/host/kernel_event.hpp"
#include "backends/host/read_pool.hpp"
#include "base/weak_map.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::host {

class HostEvent;

/// The cgroups that have events on one CPU. Their times stand still whenever they are away, so only a group
/// that has been broken up can show that the CPU has been offline, which ends its events.
struct CgroupsOnCpu {
    CgroupsOnCpu(System system, int cpu) : witness(system, cpu) {}
    CgroupsOnCpu(System system, const ReadPool::Saved& saved, ReceivedDescriptors& received)
        : witness(system, saved, received) {}
    ReadPool::Saved save(LentDescriptors& lent) const { return witness.save(lent); }

    ReadPool witness;
    WeakMap<std::uint64_t, HostTimeline> timelines;  ///< by the cgroup's id
};

/// The descriptors that groups share, whatever their PMU.
struct SharedDescriptors {
    /// By task and `inherit`, the last one to begin that waits for no exec. Groups that are opened before
    /// their task runs again have the same children, as is the rule for those of one `perfcore stat -p`.
    WeakMap<std::pair<TaskId, bool>, HostTimeline> timelines;
    WeakMap<int, ReadPools> pools_by_cpu;
    WeakMap<int, CgroupsOnCpu> cgroups_by_cpu;
};

/// One client group as one group in the kernel, or while it has one member, perhaps as a member of a
/// ReadPool.
///
/// The core's starts and stops only record what is wanted; `settle` then makes the calls that get there. It
/// steers round three habits of the kernel:
/// - A sibling that is enabled under a running leader of another PMU may wait for good.
/// - So may the enabled siblings of a stopped leader that is closed, and their time_enabled jumps.
/// - The first hardware event to join a software group puts every member back as it was opened.
class KernelGroup final : public TimelineFollower, public std::enable_shared_from_this<KernelGroup> {
public:
    struct MemberState {
        bool enabled = false;  ///< its own switch in the kernel, whatever its leader's
        /// Starts less stops. Under a write limit a start can overtake an earlier stop.
        unsigned holds = 0;
        /// Holds from before its leader was closed, which do not make it run alone.
        unsigned old_holds = 0;
        Reading latest{.times = Reading::Times{}};
        /// Added to the kernel's times, which jump when a group read no longer gives the old leader's.
        Reading::Times offset;
        std::uint64_t raw_offset = 0;  ///< what it counted in a pool
        Reading::Times checked;        ///< its times when they were last held to its cgroup's
        Duration cgroup_time{};        ///< its cgroup's time then

        bool held() const { return holds + old_holds > 0; }
    };
    struct Member : MemberState {
        std::unique_ptr<KernelEvent> event;
        HostEvent* owner = nullptr;  ///< null for a leader that was destroyed before its siblings
    };
    struct Clocks {
        Duration timeline;
        Duration enabled;
    };

    KernelGroup(System system, std::shared_ptr<HostTimeline> timeline)
        : system_(system), timeline_(std::move(timeline)) {}

    /// Opens a stopped event that leads a new group.
    static std::unique_ptr<HostEvent> lead(System system, SharedDescriptors& shared, EventSpec spec);
    /// Opens a stopped event in the group of `leader`.
    static std::unique_ptr<HostEvent> join(HostEvent& leader, EventSpec spec);

    /// Brings the kernel into line with the members' holds.
    void settle();
    /// The timeline has stopped waiting for an exec that has not come.
    void begin_now() override;

private:
    friend class HostEvent;
    friend class HostSaver;
    friend class HostRestorer;

    Member& leader() { return members_.front(); }
    std::unique_ptr<HostEvent> adopt(std::unique_ptr<KernelEvent> event);
    std::unique_ptr<HostEvent> add_sibling(EventSpec spec);
    std::unique_ptr<KernelEvent> open_on_cpu(SharedDescriptors& shared, const EventSpec& spec);
    void time_by_cgroup(SharedDescriptors& shared, const EventSpec& spec);
    void leave_pool();
    void restore_switches();
    void remove(Member& member);
    void disband();

    bool awaits_exec();
    void reopen(bool armed);
    bool set_siblings();
    void set(Member& member, bool enabled);
    void promote_siblings();

    Reading read(Member& member, OperationId operation);
    bool any_member(bool EventSpec::* property) const;
    bool may_lose_time() const;
    bool fetch_beside_timeline();
    void drop_false_time(Member& member, OperationId operation);
    bool fetch(Member& member);

    System system_;
    std::shared_ptr<HostTimeline> timeline_;
    std::shared_ptr<CgroupsOnCpu> cgroups_;
    std::shared_ptr<ReadPools> pools_;
    std::shared_ptr<ReadPool> pool_;
    std::list<Member> members_;  // the leader first
    bool armed_ = false;         // the exec that is still to come will enable the leader
    bool disbanded_ = false;     // the client has closed the leader
    std::optional<OperationId> fetched_in_;
    std::optional<Clocks> in_step_at_;  // the first reading since a member was last started or stopped
};

/// The core's handle on a member of a kernel group.
class HostEvent final : public PmuEvent {
public:
    HostEvent(std::shared_ptr<KernelGroup> group, KernelGroup::Member& member)
        : group_(std::move(group)), member_(member) {}
    ~HostEvent() override { group_->remove(member_); }

    std::shared_ptr<TaskTimeline> timeline() const override { return group_->timeline_; }
    void leave_group() override;

    const EventSpec& spec() const { return member_.event->spec(); }
    const std::shared_ptr<KernelGroup>& group() const { return group_; }
    /// These take effect when the group next settles.
    void hold() { ++member_.holds; }
    void release();

    Reading read(OperationId operation) { return group_->read(member_, operation); }

private:
    friend class KernelGroup;

    std::shared_ptr<KernelGroup> group_;
    KernelGroup::Member& member_;
};

}  // namespace perfcore::host
