#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/agenda.hpp"
#include "core/queue.hpp"
#include "core/slot.hpp"

namespace perfcore {

class Context;
class Stage;
struct Group;

/// A group as the scheduler sees it: a position in a context's queue, and a slot for each enabled member.
/// Clients' groups attach to it, several if they share.
class Place {
public:
    using Lineup = std::vector<std::shared_ptr<Slot>>;
    using FailureHandler = std::function<void(Place&, const std::string& reason)>;

    Place(Agenda& agenda, Context& context, const EventAttr& leader, FailureHandler on_failure);

    Context& context() const { return context_; }
    bool pinned() const { return pinned_; }
    bool exclusive() const { return exclusive_; }
    /// A task's place may be bound to one CPU.
    bool may_run_on(std::optional<Cpu> cpu) const { return !cpu || !bound_to_ || bound_to_ == cpu; }
    std::optional<Cpu> bound_to() const { return bound_to_; }

    /// The enabled members, leader first; empty while the leader is not enabled.
    const Lineup& lineup() const { return lineup_; }
    bool has(const Slot& slot) const;
    bool has_registers() const;
    /// Changes when a member joins, and differs between places.
    std::uint64_t edition() const { return edition_; }
    /// Only after `withdraw`.
    void set_lineup(Lineup lineup);

    /// The context's time, or the group's own in a task that the machine cannot observe.
    Duration time() const;

    /// Brings the tallies up to now. Returns how far short they fall, if a reading could not be had.
    Duration update();
    /// Accounts the time since the last reading as enabled and not running.
    void account_wait();
    /// Flags the count of each member as having lost something that cannot be measured.
    void add_gap() const;
    /// Takes a reading if it can, stops counting, and leaves the plan. Its context must then plan again.
    void withdraw();

    /// Puts its groups in the error state, at the end of this operation.
    void fail(std::string reason);
    bool failing() const { return failure_.has_value(); }

    // Kept by its context and queue.
    ManagedPmu* home = nullptr;  ///< the limited PMU that it queues for
    Queue* queue = nullptr;      ///< while it is enabled
    Rank rank;

    // Kept by the stage that has it planned or running.
    Stage* stage = nullptr;
    std::optional<Time> serving_since;  ///< set while it runs

    bool running() const { return serving_since.has_value(); }

    std::list<Group*> groups;

private:
    Agenda& agenda_;
    Context& context_;
    std::optional<Cpu> bound_to_;
    bool pinned_;
    bool exclusive_;
    Lineup lineup_;
    std::uint64_t edition_ = 0;
    std::shared_ptr<TaskTimeline> timeline_;
    std::optional<std::string> failure_;
    Chore report_failure_;
};

}  // namespace perfcore
