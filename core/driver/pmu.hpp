#pragma once

// The contract between the core and a driver. Drivers describe hardware; the core decides what runs, keeps
// time, widens counts and enforces the write limit. Every call comes from the one event loop.

#include <bitset>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/event_code.hpp"
#include "base/file_descriptor.hpp"
#include "base/machine.hpp"
#include "base/units.hpp"
#include "core/driver/control.hpp"
#include "core/driver/write_meter.hpp"

namespace perfcore {

using CounterIndex = unsigned;
constexpr CounterIndex max_counters = 128;
using CounterMask = std::bitset<max_counters>;

/// Counters 0 to `count` - 1.
inline CounterMask first_counters(unsigned count) { return ~CounterMask{} >> (max_counters - count); }

/// Where an event counts: on a CPU, in a task, in a task while it is on one CPU, or on a CPU while a task of
/// one cgroup or of its descendants runs there.
struct Target {
    std::optional<TaskId> task;
    std::optional<Cpu> cpu;
    Ref<const Cgroup> cgroup;

    bool operator==(const Target&) const = default;
};

/// Which hits of a tracepoint count, in the syntax of PERF_EVENT_IOC_SET_FILTER.
struct Filter : RefCounted<Filter> {
    explicit Filter(std::string expression) : text(std::move(expression)) {}
    std::string text;
};

/// The part of perf_event_attr that perfcored has.
struct EventAttr {
    EventCode code;
    Exclude exclude;
    Target target;
    Ref<const Filter> filter;
    std::uint64_t sample_period = 0;
    bool disabled = false;
    bool pinned = false;
    bool exclusive = false;
    bool inherit = false;
    bool enable_on_exec = false;

    std::string_view filter_text() const { return filter ? filter->text : std::string_view(); }
};

/// What an event has beyond its EventAttr if its client is given the kernel's own descriptor.
struct DirectAttr {
    std::uint64_t read_format = 0;  ///< the PERF_FORMAT_ bits
    bool rdpmc = false;             ///< Its task will read the counter itself, which Arm's PMUs must be told.
    int leader_fd = -1;
};

/// What a PMU cannot do. Each errno is the one that its Linux driver refuses with, or 0 if it can.
struct Restrictions {
    int no_tasks = 0;
    int no_sampling = 0;  ///< there is no overflow interrupt
    int no_exclude = 0;
    int no_exclude_idle = 0;
};

struct PmuInfo {
    std::string name;
    std::string driver;
    std::optional<int> socket;
    /// One per instance: every CPU of a core PMU, or the CPU that stood for each uncore block at the start.
    std::vector<Cpu> cpus;
    /// An uncore PMU counts the same whichever CPU is asked for.
    bool uncore = false;
    /// Per instance. None if any number of events can run, as for software events and free-running counters.
    std::optional<unsigned> counters;
    Restrictions restrictions;
    /// What it costs at worst to start one event, read it and stop it, or to clear an overflow if that is
    /// more. A write limit must allow this much.
    Writes one_turn;
    /// What it costs to hand a counter from one event to the next, if that is less.
    std::optional<Writes> one_swap;
    /// What each running event adds to that, where a change stops and restarts them all. Only as many
    /// counters are used as the write limit can restart.
    Writes one_restart;
    /// Below the driver is the kernel, which multiplexes if it is given more events than it has counters for,
    /// unless they are pinned. With multiplexing off the core asks `kernel_has_room`, and pins every group.
    bool kernel_multiplexes = false;
    /// A running group that gains a member or a new leader must be stopped and started again as a whole.
    bool starts_groups_whole = false;
    /// Whether a group is refused at open only if its enabled members cannot fit, as on Arm's CPU PMUs.
    bool ignores_disabled_members = false;
    /// False where the kernel or a clock does the counting, so that a suspend or a fault has no register of
    /// ours to wipe.
    bool has_registers = true;
    /// Whether its events are the kernel's tracepoints, which a user needs a grant even to list.
    bool counts_tracepoints = false;
    /// The bits of `config` that make an event count other tasks too, so that it needs a system-wide grant.
    std::uint64_t other_tasks_bits = 0;
    /// The most file descriptors that the driver holds for one event on a CPU, and for one in a task or a
    /// cgroup.
    unsigned descriptors_on_cpu = 0;
    unsigned descriptors_in_task = 0;

    bool restarts_all() const { return one_restart > Writes{}; }
};

/// How raw counter values become counts.
struct CounterShape {
    unsigned bits = 64;
    /// To count it slows the workload, so its slices on a counter are no fair sample and give no margin.
    bool intrusive = false;
    /// It may advance by up to a second's worth at once.
    bool batched = false;
    /// The fastest that the raw value can grow. A counter that goes faster is in error, and the time in
    /// which it could wrap sets how often it is polled. 0 if it is not known, which takes 64 bits.
    std::uint64_t peak_per_second = 0;
    /// A count is the raw total / divisor * multiplier. The core carries the remainder.
    std::uint32_t divisor = 1;
    std::uint32_t multiplier = 1;
};

/// Above the rate of any real event. It serves as the peak of a counter that is too wide to need an estimate.
constexpr std::uint64_t beyond_any_rate = std::uint64_t{1} << 44;

/// Names one operation of the core. Readings of the same operation may come from one snapshot of a group.
enum class OperationId : std::uint64_t {};

/// The time of a task whose context switches only the kernel sees, or of a cgroup on one CPU.
class TaskTimeline {
public:
    virtual ~TaskTimeline() = default;

    /// How long the task, with the children that it is counted with, has run. It stands still until the exec
    /// that an enable_on_exec group waits for. Never throws.
    virtual Duration elapsed() = 0;
    virtual bool awaits_exec() { return false; }
    /// Stops waiting for the exec: the client has enabled the group itself.
    virtual void begin_now() {}
    /// Whether it is known not to be running, so that its groups need no counters.
    virtual bool is_away() const { return false; }

    /// As it was when first asked for in this operation, since each answer costs a system call.
    virtual Duration elapsed_in(OperationId operation) {
        if (std::exchange(asked_in_, operation) != operation) answer_ = elapsed();
        return answer_;
    }

private:
    std::optional<OperationId> asked_in_;
    Duration answer_{};
};

/// A driver's side of one event, like the config and constraints in Linux's hw_perf_event. It lives until the
/// hardware has let go of it, which under a write limit can be after the client has closed it.
class PmuEvent {
public:
    PmuEvent() = default;
    PmuEvent(const PmuEvent&) = delete;
    PmuEvent& operator=(const PmuEvent&) = delete;
    virtual ~PmuEvent() = default;

    /// For an event in a task or a cgroup that the machine cannot observe: the time of its whole group.
    virtual std::shared_ptr<TaskTimeline> timeline() const { return nullptr; }
    /// The leader was closed, and from its next start this event runs alone.
    virtual void leave_group() {}

    /// The driver calls this, from the event loop, when an alarm goes off.
    void sound_alarm() const {
        if (const auto handler = on_alarm) (*handler)();  // a copy, since the handler may replace itself
    }

    CounterShape shape;
    /// The counters that the default `fit` may give it.
    CounterMask allowed_counters = ~CounterMask{};
    /// Set by the core.
    std::shared_ptr<const std::function<void()>> on_alarm;
};

/// An event on a counter. On a PMU without `counters` the index means nothing.
struct Binding {
    PmuEvent* event = nullptr;
    CounterIndex counter = 0;

    bool operator==(const Binding&) const = default;
};

/// The difference between two placements. Within a group the leader comes first. An event that moves to
/// another counter is in both `stops` and `starts`.
struct Change {
    std::vector<Binding> stops;
    std::vector<Binding> starts;
    std::vector<Binding> kept;
};

struct Reading {
    struct Times {
        Duration enabled{};
        Duration running{};
    };

    std::uint64_t raw = 0;
    /// Cumulative, from a driver below which something else keeps time and may multiplex: the kernel.
    std::optional<Times> times;
    /// Cumulative: how long the driver has had it stopped, in order to start or stop other events.
    Duration paused{};
    /// Cumulative: how often it has been found stopped, since a time that is not known.
    std::uint32_t gaps = 0;
    /// The kernel has dropped the event, as its CPU has been offline, and its times cannot show that.
    bool dropped = false;
};

/// Where an event's raw value comes from, for the reason of one that moved as it cannot.
struct CounterSource {
    NamedRegister reg;
    std::string advice;  ///< such as "check peak_rate", if the configuration may be to blame
};

/// One set of counters: what is scheduled and budgeted.
///
/// Every register write goes through `meter().spend`, and only in a call whose cost was asked for first. A
/// call that fails throws a Refusal, which puts the events that it touched in the error state.
class PmuInstance {
public:
    explicit PmuInstance(const Clock& clock) : meter_(clock) {}
    PmuInstance(const PmuInstance&) = delete;
    PmuInstance& operator=(const PmuInstance&) = delete;
    virtual ~PmuInstance() = default;

    WriteMeter& meter() { return meter_; }
    const WriteMeter& meter() const { return meter_; }

    /// The most writes that `apply(change)` can make, whatever the registers hold.
    virtual Writes cost(const Change& change) const = 0;
    /// Stops, then starts. The core reads an event before it stops and after it starts, so a counter need
    /// not be zeroed, nor keep its value; those of `kept` events must keep theirs, and go on or report
    /// their pause.
    ///
    /// A PMU without `counters` is told only of the groups that change, and under another PMU's write limit
    /// an event's next start can arrive before its stop.
    virtual void apply(const Change& change) = 0;

    virtual Writes read_cost() const { return {}; }
    virtual Reading read(Binding binding, OperationId operation) = 0;
    /// Whether it may also be read between polls, when nothing has been set aside for the cost.
    virtual bool can_be_looked_at() const { return read_cost() == Writes{}; }
    /// For a device that must be read more often than its counters could wrap.
    virtual std::optional<Duration> poll_interval() const { return std::nullopt; }
    /// Reads every register that is safe to read, so that `perfcore registers` shows it as it is now.
    virtual void read_registers() {}

    /// Adds every register that steers the counters of these events, and writes none. The core compares them
    /// with what they held after the last `apply`, at each reading and before each change. A driver must
    /// itself `require` the value of one that stops its counters and that a start does not write. After a
    /// refusal from here or from `read`, the instance's events go into error and `forget_state` is called.
    virtual void read_controls(std::span<const Binding> bindings, Controls& controls) = 0;
    virtual CounterSource source_of(Binding binding) const = 0;

    virtual Writes alarm_cost() const { return {}; }
    /// Asks for one `sound_alarm` or `raise_overflow` once the raw value has grown by `after`, or sooner if
    /// the hardware cannot wait so long. It replaces an earlier alarm and ends when the event stops. Returns
    /// the value that the counter goes on from, if it had to be reloaded. Only for PMUs that sample.
    virtual std::optional<std::uint64_t> set_alarm(Binding /*binding*/, std::uint64_t /*after*/) {
        return std::nullopt;
    }

    /// The driver calls this, from the event loop, for an overflow interrupt that takes writes to clear. The
    /// core reads every event, counts nothing more until it can pay for `clear_overflow`, and then takes new
    /// baselines and sets alarms again. So counters may freeze meanwhile, and clearing may reload them.
    /// Readings, and under a write limit `apply`, can come while an overflow is pending.
    void raise_overflow() const {
        if (on_overflow) on_overflow();
    }
    /// At worst, for all counters at once. Plans leave this much of the budget unspent.
    virtual Writes overflow_cost() const { return {}; }
    virtual void clear_overflow() {}
    /// Since when an overflow has kept this event's counter from counting, or Time::min() if it has and
    /// nothing says since when. That time is not running time, and a count is flagged if it is unknown.
    virtual std::optional<Time> frozen_since(Binding /*binding*/) { return std::nullopt; }
    /// Set by the core.
    std::function<void()> on_overflow;

    /// Whether, with no event running, something that an earlier owner started is still counting.
    virtual bool has_leftovers() const { return false; }
    /// What shows that, such as "the register at 0x10 holds 0x3", or nothing.
    virtual std::string sign_of_leftovers() { return {}; }
    /// Makes one write towards stopping it.
    virtual void clear_one_leftover() {}

    /// The machine has been suspended, or the device has failed or been written to by somebody else. As at
    /// probe, no event is started and the registers may hold anything. It may read them, and writes none.
    virtual void forget_state() {}

private:
    WriteMeter meter_;
};

/// For a PMU without `has_registers`.
class InstanceWithoutRegisters : public PmuInstance {
public:
    using PmuInstance::PmuInstance;

    void read_controls(std::span<const Binding> /*bindings*/, Controls& /*controls*/) final {}
    CounterSource source_of(Binding /*binding*/) const final { return {}; }
};

/// An event that wants a counter, and the one that it has now.
struct Candidate {
    PmuEvent* event = nullptr;
    std::optional<CounterIndex> current;
};

/// A named source of events, like Linux's struct pmu.
class Pmu {
public:
    Pmu() = default;
    Pmu(const Pmu&) = delete;
    Pmu& operator=(const Pmu&) = delete;
    virtual ~Pmu() = default;

    virtual const PmuInfo& info() const = 0;

    /// The CPU of `info().cpus` whose instance serves `asked`, which is online. Refuses if there is none. By
    /// default an uncore PMU answers with its first CPU, and any other with `asked`.
    virtual Cpu home_cpu(Cpu asked) const;

    /// The CPU that stands for the instance of `home` now. An uncore block whose CPU goes offline keeps its
    /// instance and its context, so no register is written and no count is lost: only this answer moves.
    Cpu stand_in(Cpu home, const Machine& machine) const;

    /// The instance for a CPU of `info().cpus`. With no CPU: the one for all tasks that the machine cannot
    /// observe, asked only of a PMU whose events have a timeline.
    virtual PmuInstance& instance(std::optional<Cpu> cpu) = 0;

    /// Checks an event and prepares it, stopped, without writing a register. `leader` may be another PMU's.
    /// The core has checked the target and `restrictions`. Refuses with ENOENT for no such event.
    virtual std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* leader) = 0;

    /// The kernel's descriptor for a counting event, in which the core has no further part. By default it
    /// refuses, since a driver's events are not the kernel's.
    virtual FileDescriptor open_direct(const EventAttr& attr, const DirectAttr& direct);

    /// A counter for each candidate, or nothing if they cannot run together. A pure function, asked only of a
    /// PMU with `counters`. The default matches events to their `allowed_counters`.
    virtual std::optional<std::vector<CounterIndex>> fit(std::span<const Candidate> candidates) const;
    /// Whether the candidates could all be on the kernel's counters at once, if nobody else used any.
    virtual bool kernel_has_room(std::span<const Candidate> /*candidates*/) { return true; }
    /// The remedy for a group that `fit` turns down, as the end of a sentence.
    virtual std::string remedy_for_misfit() const { return "split the group"; }
};

}  // namespace perfcore
