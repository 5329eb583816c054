#pragma once

// The core runs one operation at a time: a request, a tick, a poll, an interrupt or a task switch.
//
// What an operation sets off, such as planning, waits as DeferredWork until the operation has made its own
// changes. So that work never sees a half-changed group, and many changes cost one plan. Each operation has
// an id, and a counter is read at most once in it.

#include <functional>
#include <list>
#include <optional>
#include <utility>

#include "base/clock.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore {

class DeferredWork;

/// What the lower layers ask of, and report to, whoever watches the machine.
class MachineObserver {
public:
    virtual ~MachineObserver() = default;

    /// Acts on any news from the machine. Every operation ends with this.
    virtual void check_machine() = 0;
    /// Whether there has been a suspend since the last look, so that no register can be trusted.
    virtual bool has_slept() const = 0;

    // Readings find these out, in the middle of any change, so both wait for the end of the operation.

    /// Puts every enabled event of an instance in the error state, the waiting ones too.
    virtual void give_up(PmuInstance& instance, const std::string& reason) = 0;
    /// The kernel drops a CPU's events for good whenever that CPU goes offline, as all but one do in a
    /// suspend. This opens them again, and flags their counts.
    virtual void reopen_kernel_events(Cpu cpu) = 0;
};

class OperationQueue {
public:
    OperationQueue(Clock& clock, MachineObserver& monitor) : clock_(clock), monitor_(monitor) {}

    Clock& clock() const { return clock_; }
    MachineObserver& monitor() const { return monitor_; }
    Time now() const { return clock_.now(); }
    /// The time when it was first asked for in this operation, which spares a long read the clock.
    Time time_of_operation() {
        if (std::exchange(timed_in_, count_) != count_) time_of_operation_ = now();
        return time_of_operation_;
    }
    OperationId current() const { return OperationId{count_}; }
    /// A number that no earlier call has returned.
    std::uint64_t next_serial() { return ++serials_; }

    /// Spans an operation; one that begins within another is part of it.
    class Operation {
    public:
        explicit Operation(OperationQueue& operations);
        Operation(const Operation&) = delete;
        Operation& operator=(const Operation&) = delete;
        ~Operation();

        /// What it does as it ends, unless it is part of another.
        void do_deferred_work() const;

    private:
        OperationQueue& operations_;
    };

    /// Wraps the action of a timer or an interrupt.
    std::function<void()> as_operation(std::function<void()> action);

private:
    friend class DeferredWork;
    Clock& clock_;
    MachineObserver& monitor_;
    std::list<DeferredWork*> deferred_;
    std::uint64_t count_ = 0;
    std::uint64_t timed_in_ = 0;
    Time time_of_operation_{};
    std::uint64_t serials_ = 0;
    unsigned depth_ = 0;
};

/// Work that is done once at the end of an operation, however often it was requested.
class DeferredWork {
public:
    DeferredWork(OperationQueue& operations, std::function<void()> action)
        : operations_(operations), action_(std::move(action)) {}
    DeferredWork(const DeferredWork&) = delete;
    DeferredWork& operator=(const DeferredWork&) = delete;
    ~DeferredWork() { cancel(); }

    void request();
    void cancel();

private:
    friend class OperationQueue::Operation;
    OperationQueue& operations_;
    std::function<void()> action_;
    std::optional<std::list<DeferredWork*>::iterator> entry_;
};

}  // namespace perfcore
