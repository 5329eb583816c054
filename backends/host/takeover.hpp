#pragma once

// Passes the kernel's events to another daemon. Neither daemon starts, stops or reopens any, so they count
// through the takeover, and keep the children that have inherited them.

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/host/kernel_group.hpp"
#include "backends/host/one_group.hpp"

namespace perfcore::host {

/// An `owner` is the core's number for an event. Other numbers are positions in these lists.
struct SavedHost {
    struct Member {
        std::optional<std::size_t> owner;
        std::optional<KernelEvent::Saved> event;
        KernelGroup::MemberState state;
    };
    struct Group {
        std::vector<Member> members;
        std::optional<std::size_t> timeline;
        std::optional<std::size_t> cgroup_witness;
        std::optional<std::size_t> pool;
        bool armed = false;
        bool disbanded = false;
        std::optional<KernelGroup::Clocks> in_step_at;
    };
    struct OneGroupOwner {
        std::size_t owner = 0;
        OneGroupEvent::Saved event;
    };
    struct OneGroup {
        std::string pmu;
        Cpu cpu{};
        std::vector<Member> members;
    };

    std::vector<HostTimeline::Saved> timelines;
    std::vector<ReadPool::Saved> cgroup_witnesses;
    std::vector<ReadPool::Saved> pools;
    std::vector<Group> groups;
    std::vector<OneGroupOwner> one_group_events;
    std::vector<OneGroup> one_groups;
};

/// `events` are all that the core has of these PMUs, each at its number.
SavedHost save(std::span<const PmuEvent* const> events, std::span<Pmu* const> pmus, LentDescriptors& lent);

/// Gives this daemon's instance for one of its predecessor's, or null.
using FindInstance = std::function<PmuInstance*(const std::string& pmu, Cpu cpu)>;

/// Returns that many events, each at its number.
std::vector<std::unique_ptr<PmuEvent>> restore(const SavedHost& saved, std::size_t events, System system,
                                               const FindInstance& find_instance,
                                               ReceivedDescriptors& received);

}  // namespace perfcore::host
