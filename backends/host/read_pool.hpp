#pragma once

// To read a running event of another CPU costs an interrupt there, and to read a whole group costs only one.
// So single software events and tracepoints on a CPU are put into one kernel group, under a `dummy` leader
// that is never stopped. The kernel runs such events whenever they are enabled, in a group or not, so this
// changes nothing about what they count. Hardware events stay alone, as a group of them would wait together.

#include <map>
#include <memory>
#include <vector>

#include "backends/host/kernel_event.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::host {

class ReadPool {
public:
    struct Saved {
        KernelEvent::Saved leader;
        KernelEvent::Saved spare;
    };

    ReadPool(System system, int cpu);
    ReadPool(System system, const Saved& saved, ReceivedDescriptors& received)
        : system_(system), leader_(system, saved.leader, received), spare_(system, saved.spare, received) {}
    Saved save(LentDescriptors& lent) const { return {leader_.save(lent), spare_.save(lent)}; }

    /// Opens a stopped member, which must be closed before the pool is.
    std::unique_ptr<KernelEvent> open(EventSpec spec);
    /// Call this when a member has been enabled or disabled.
    void note_switch(const KernelEvent& member, bool enabled);
    /// The member's count, with the pool's times. Only their growth while it is enabled means anything.
    Reading read(KernelEvent& member, std::optional<OperationId> operation);
    /// False once its CPU has been offline, which breaks up the kernel's groups for good.
    bool is_whole() { return leader_.has_siblings(); }

    /// It bounds what a read of only one of them costs.
    static constexpr std::size_t most_members = 64;

private:
    System system_;
    KernelEvent leader_;
    KernelEvent spare_;
    GroupBuffer words_;
    std::optional<OperationId> fetched_in_;
};

/// The pools of one CPU. Each event there that could be in a pool holds this, and each member holds its pool.
class ReadPools : public std::enable_shared_from_this<ReadPools> {
public:
    static bool can_hold(const OpenRequest& request);

    /// A pool with room. Null for a CPU's only event, which would gain nothing for two more descriptors.
    std::shared_ptr<ReadPool> choose(System system, int cpu);

private:
    std::vector<std::weak_ptr<ReadPool>> pools_;
};

}  // namespace perfcore::host
