#pragma once

// Linux's perf_event core: the requests that clients can make of a machine's PMUs. It is handed a clock and
// a machine, and knows nothing of sockets or JSON. docs/architecture.md follows an open, a tick and a read
// from here.
//
// Each request is one operation. No request waits for the hardware, and one that is refused, with a
// Refusal, has changed nothing.

#include <deque>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "core/budgets.hpp"
#include "core/common/managed_pmu.hpp"
#include "core/common/operations.hpp"
#include "core/count.hpp"
#include "core/event_lifecycle.hpp"
#include "core/machine_monitor.hpp"
#include "core/occupancy.hpp"
#include "core/takeover/restoring.hpp"
#include "core/takeover/saving.hpp"

namespace perfcore {

/// Whether a request is for one event, or like PERF_IOC_FLAG_GROUP for its leader and then each sibling.
enum class Reach { event, group };

class Core {
public:
    Core(
        Clock& clock, Machine& machine,
        Budgets::LogSource shared_logs = [](const std::string&) { return nullptr; });

    /// A real device's write limit starts spent, so that not even a restart loop can exceed it.
    ManagedPmu& add_pmu(Pmu& driver, Policy policy, bool real_device);
    std::deque<ManagedPmu>& pmus() { return pmus_; }
    /// One policy for each PMU, in order. Open events keep their counts.
    void set_policies(std::span<const Policy> policies);
    void set_max_samples_per_second(std::uint64_t rate) { events_.set_max_samples_per_second(rate); }

    /// `attr.target` comes from `find_target`. A sampling event needs a sink, which must outlive it.
    Event& open(ManagedPmu& pmu, EventAttr attr, Event* leader, Opener opener, SampleSink* sink = nullptr);
    void close(Event& event);
    /// Closes every event of one client, so that none runs on as an orphan in between.
    void close_all(std::span<Event* const> events);

    void enable(Event& event, Reach reach);
    void disable(Event& event, Reach reach);
    void reset(Event& event, Reach reach);
    void set_period(Event& event, std::uint64_t period);
    void refresh(Event& event, std::uint64_t overflows);

    /// Gives `use` the count of each in turn, within an operation, and returns the time of the readings. Each
    /// SchedGroup is read once, however many of the events count through it.
    Time read(std::span<Event* const> events, const std::function<void(Count&&)>& use);
    std::vector<Count> read(std::span<Event* const> events);

    /// Acts on a suspend or a CPU that has gone offline, so that the next request meets the outcome.
    void notice_changes() { const OperationQueue::Operation operation(operations_); }
    /// The online CPUs of a core PMU, or the one that stands for each uncore block now.
    std::vector<Cpu> online_cpus(const ManagedPmu& pmu) const;
    Cpu stand_in(const ManagedPmu& pmu, Cpu home) const { return pmu.driver.stand_in(home, machine_); }
    /// Where an event counts that names neither a CPU nor a task. Refuses if no CPU of the PMU is online.
    Cpu default_cpu(const ManagedPmu& pmu) const;

    /// A task has ended on a machine that cannot observe its tasks.
    void task_exited(TaskId task) { events_.exited_unseen(task); }
    /// The kernel has stopped counting a task that lives on.
    void task_dropped(TaskId task) { events_.dropped(task); }
    /// Ends its events, which keep their counts.
    void cgroup_removed(const Cgroup& cgroup) { events_.removed(cgroup); }

    /// The CPUs, and the tasks and cgroups that are scheduled on their own, that have had groups of a limited
    /// PMU.
    std::vector<Target> scheduled_contexts(const ManagedPmu& pmu);
    /// Of one of those. It is empty if that has gone since.
    Occupancy occupancy(const ManagedPmu& pmu, const Target& context, std::optional<unsigned> only_uid = {});

    /// Reads every event, and describes all that a successor needs. The core can go on afterwards.
    CoreSnapshot save();
    /// Lets that successor write. If this core does go on, it takes the locks again.
    void let_go_of_logs();
    /// In a core that has had no event. If the policies differ from the saved ones, that acts as a reload.
    void restore(const SavedCore& saved, Inheritance inheritance);

    /// Once every event is closed: does what the write limits allow towards leaving every device stopped.
    /// False if it must be called again after some time has passed.
    bool quiesce();
    /// After a fatal error, when no event or context can be trusted: takes whatever the devices count for
    /// leftovers. From then on only `stop_leftovers` may be called, which returns as `quiesce` does.
    /// After a takeover both are given `only` the instances that the successor has not taken.
    void abandon_events(const std::set<const PmuInstance*>* only = nullptr);
    bool stop_leftovers(const std::set<const PmuInstance*>* only = nullptr);

private:
    void flip(std::span<Event* const> events, Event::Switch state);
    void update_groups_of(std::span<Event* const> events);

    const Machine& machine_;
    Budgets budgets_;
    OperationQueue operations_;
    std::deque<ManagedPmu> pmus_;
    EventLifecycle events_;
    MachineMonitor monitor_;
    std::map<const PmuInstance*, unsigned> leftover_writes_;
};

/// The members of an event's group, leader first, or the event alone.
std::vector<Event*> events_within(Reach reach, Event& event);
/// The leader of an event's group, which may be the event itself.
const Event& leader_of(const Event& event);

}  // namespace perfcore
