#pragma once

#include <functional>
#include <list>
#include <optional>
#include <utility>

#include "base/clock.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore {

class Chore;

/// What the lower layers ask of, and report to, whoever watches the machine.
class MachineEvents {
public:
    virtual ~MachineEvents() = default;

    /// Acts on any news from the machine. Every operation ends with this.
    virtual void look_around() = 0;
    /// Whether there has been a suspend since the last look, so that no register can be trusted.
    virtual bool has_slept() const = 0;

    // Readings find these out, in the middle of any change, so both wait for the end of the operation.

    /// Puts every enabled event of an instance in the error state, the waiting ones too.
    virtual void give_up(const PmuInstance& instance, const std::string& reason) = 0;
    /// The kernel drops a CPU's events for good whenever that CPU goes offline, as all but one do in a
    /// suspend. This opens them again, and flags their counts.
    virtual void reopen_kernel_events(Cpu cpu) = 0;
};

/// Runs the core one operation at a time: a request, a tick, a poll, an interrupt or a task switch.
///
/// What an operation sets off, such as planning, waits as a chore until the operation's own changes are
/// made. So no chore sees a half-changed group, and many changes cost one plan.
class Agenda {
public:
    Agenda(Clock& clock, MachineEvents& lookout) : clock_(clock), lookout_(lookout) {}

    Clock& clock() const { return clock_; }
    MachineEvents& lookout() const { return lookout_; }
    Time now() const { return clock_.now(); }
    Sweep sweep() const { return Sweep{operations_}; }
    /// A number that no earlier call has returned.
    std::uint64_t next_serial() { return ++serials_; }

    /// Spans an operation; one that begins within another is part of it.
    class Operation {
    public:
        explicit Operation(Agenda& agenda);
        Operation(const Operation&) = delete;
        Operation& operator=(const Operation&) = delete;
        ~Operation();

        /// What it does as it ends, unless it is part of another.
        void do_chores() const;

    private:
        Agenda& agenda_;
    };

    /// Wraps the action of a timer or an interrupt.
    std::function<void()> as_operation(std::function<void()> action);

private:
    friend class Chore;
    Clock& clock_;
    MachineEvents& lookout_;
    std::list<Chore*> chores_;
    std::uint64_t operations_ = 0;
    std::uint64_t serials_ = 0;
    unsigned depth_ = 0;
};

/// Work that is done once at the end of an operation, however often it was requested.
class Chore {
public:
    Chore(Agenda& agenda, std::function<void()> action) : agenda_(agenda), action_(std::move(action)) {}
    Chore(const Chore&) = delete;
    Chore& operator=(const Chore&) = delete;
    ~Chore() { cancel(); }

    void request();
    void cancel();

private:
    friend class Agenda::Operation;
    Agenda& agenda_;
    std::function<void()> action_;
    std::optional<std::list<Chore*>::iterator> entry_;
};

}  // namespace perfcore
