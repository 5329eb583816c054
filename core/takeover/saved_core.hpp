#pragma once

// What one daemon's core tells the next. It has no pointers: things name each other by their numbers.
//
// An event of one of our drivers is saved as its attributes and its totals, and the successor programs it
// afresh. The kernel goes on counting its own events meanwhile, so for those the state of the "hardware" is
// saved too, with the last readings, and the successor's next reading covers the pause.

#include <optional>
#include <string>
#include <vector>

#include "core/budgets.hpp"
#include "core/scheduling/event.hpp"

namespace perfcore {

/// Numbers a core's events, children too, from 0.
using EventNumber = std::size_t;

struct SavedPmu {
    std::string name;
    std::string driver;
    Policy policy;
    PmuStats stats;
    std::vector<Budgets::SavedInstance> instances;
};

struct SavedTarget {
    std::optional<TaskId> task;
    std::optional<Cpu> cpu;
    std::optional<std::uint64_t> cgroup;  ///< its id
};

struct SavedEvent {
    EventNumber number = 0;
    std::optional<EventNumber> parent;
    std::size_t pmu = 0;
    Opener opener;
    EventAttr attr;  ///< without its target and its filter
    std::string filter;
    CounterShape shape;
    Event::Switch state = Event::Switch::off;
    std::string error;

    std::optional<std::size_t> kernel_event;
    Totals total;
    Totals at_reset;
    Duration attached_after{};
    std::optional<Sampler::Saved> sampler;
};

struct SavedGroup {
    SavedTarget target;
    bool target_ended = false;
    std::vector<SavedEvent> members;
};

/// A SharedEvent of the kernel's. Its driver's part is saved by the host backend, under the same number.
struct SavedKernelEvent {
    std::size_t pmu = 0;
    bool pinned_below = false;
    Duration accounted_until{};
};

struct SavedProgrammedEvent {
    std::size_t kernel_event = 0;
    CounterIndex counter = 0;
    std::uint64_t generation = 0;
    bool leads = false;
    bool refused = false;
    Reading last;
    Time read_at{};
};

struct SavedSchedGroup {
    std::vector<SavedGroup> groups;
    std::uint64_t generation = 0;
    bool running = false;
    /// Only for a group of unlimited PMUs. The others' events are programmed by a scheduler.
    std::vector<SavedProgrammedEvent> programmed;

    // These are for a group that must be started again.

    Duration unread{};
    /// When it was saved, if its enabled time was passing.
    std::optional<Time> paused_at;
};

struct SavedScheduler {
    SavedTarget context;
    std::size_t pmu = 0;
    std::vector<SavedProgrammedEvent> programmed;
};

struct SavedCore {
    std::vector<SavedPmu> pmus;
    Budgets::SavedByName budgets;
    std::vector<SavedKernelEvent> kernel_events;
    std::vector<SavedSchedGroup> groups;  ///< in the order in which they are to queue
    std::vector<SavedScheduler> schedulers;
};

}  // namespace perfcore
