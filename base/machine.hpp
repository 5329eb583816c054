#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "base/cgroup.hpp"
#include "base/units.hpp"

namespace perfcore {

/// One task for all time: `birth` tells it from an earlier or later holder of the same pid.
struct TaskId {
    Pid pid{};
    std::uint64_t birth = 0;

    auto operator<=>(const TaskId&) const = default;
};

/// Hears what a machine's tasks do, as it happens.
class TaskObserver {
public:
    virtual ~TaskObserver() = default;

    /// `cpu` is about to run `next`, or to idle. A task leaves one CPU before it arrives on another. One that
    /// moves to another cgroup while it runs is announced again.
    virtual void switching(Cpu cpu, std::optional<TaskId> next) = 0;
    virtual void forked(TaskId parent, TaskId child) = 0;
    virtual void execed(TaskId task) = 0;
    /// The task has already left its CPU.
    virtual void exited(TaskId task) = 0;
};

/// The CPUs and tasks of the machine that a daemon runs, real or emulated.
class Machine {
public:
    virtual ~Machine() = default;

    /// The online CPUs, in ascending order.
    virtual std::span<const Cpu> cpus() const = 0;
    bool is_online(Cpu cpu) const { return std::ranges::binary_search(cpus(), cpu); }
    /// Also of a CPU that has gone offline.
    virtual int socket_of(Cpu cpu) const = 0;
    /// Its NUMA node, by which Linux numbers some uncore PMUs.
    virtual int node_of(Cpu cpu) const { return socket_of(cpu); }
    /// Within its socket.
    virtual int die_of(Cpu /*cpu*/) const { return 0; }
    virtual int core_of(Cpu cpu) const { return format_as(cpu); }
    /// Its model, as in base/cpu_id.hpp, or nothing if that is unknown. Any thread may ask this and the next.
    virtual std::string cpu_id(Cpu /*cpu*/) const { return {}; }
    /// What metrics may depend on, by the names in docs/metrics.md. An unknown one is left out.
    virtual std::map<std::string, double> constants() const { return {}; }
    virtual std::optional<TaskId> find_task(Pid pid) const = 0;
    /// Asked only of a machine that can be observed. The idle task is in the root.
    virtual CgroupPath cgroup_of(std::optional<TaskId> /*task*/) const { return {}; }

    /// These grow whenever the machine has been suspended, and whenever `cpus()` has changed. Both are asked
    /// at every operation, so they must be cheap.
    virtual std::uint64_t suspends() = 0;
    virtual std::uint64_t hotplugs() = 0;

    /// Sets or clears the one observer. False if this machine cannot tell: only a real machine's kernel sees
    /// its context switches.
    virtual bool observe_tasks(TaskObserver* observer) = 0;
};

}  // namespace perfcore
