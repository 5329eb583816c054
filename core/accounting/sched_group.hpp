#pragma once

// A SchedGroup is a group as it is scheduled: a position in a queue, and a SharedEvent for each enabled
// member. A client's Group attaches to one, and identical Groups of several clients attach to the same one,
// so they use one set of counters and one turn.
//
// Its members run together or not at all. Every moment of its context's time is added to each member
// exactly once, as running or as waiting. So an event that never waited or paused has time_enabled equal to
// time_running.

#include <compare>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <boost/container/small_vector.hpp>
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

#include "core/accounting/context_time.hpp"

namespace perfcore {

class Queue;
class Reconciler;
struct Group;

/// A position in a queue. `served` stays zero until a write limit binds.
struct Rank {
    Duration served{};
    std::uint64_t turn = 0;

    auto operator<=>(const Rank&) const = default;
};

// As in the kernel, the links of lists and trees are inside what they hold, which saves an allocation for
// each.
using GroupLink = boost::intrusive::list_base_hook<>;
using TreeLink = boost::intrusive::set_member_hook<boost::intrusive::optimize_size<true>>;

class SchedGroup : public RefCounted<SchedGroup> {
public:
    using Members = boost::container::small_vector<Ref<SharedEvent>, 1>;

    /// Puts the clients' groups in the error state.
    using FailureHandler = std::function<void(SchedGroup&, const std::string& reason)>;

    /// `on_failure` must outlive it.
    SchedGroup(ContextTime& context, const EventAttr& leader, const FailureHandler& on_failure);
    ~SchedGroup();

    const ContextTime& context() const { return context_; }
    bool pinned() const { return pinned_; }
    bool exclusive() const { return exclusive_; }
    /// A task's group may be bound to one CPU, and a cgroup's runs only while that does.
    bool may_run_on(std::optional<Cpu> cpu) const {
        return !is_away() && (!cpu || !bound_to_ || bound_to_ == cpu);
    }
    bool is_away() const { return timeline_ && timeline_->is_away(); }
    bool has_timeline() const { return timeline_ != nullptr; }
    std::optional<Cpu> bound_to() const { return bound_to_; }

    /// The enabled members, leader first; empty while the leader is not enabled.
    const Members& members() const { return members_; }
    bool has(const SharedEvent& shared) const;
    bool has_registers() const;
    /// Whether the kernel counts every member, so that the group can run on through a takeover.
    bool is_all_the_kernels() const;
    /// Changes when a member joins, and differs between groups.
    std::uint64_t generation() const { return generation_; }
    /// Only after `Reconciler::withdraw`. With no `timeline` it takes its leader's, if that has one.
    void set_members(Members members, std::shared_ptr<TaskTimeline> timeline = nullptr);

    /// The context's time, or the group's own in a cgroup, or in a task that the machine cannot observe.
    Duration time() const;
    Duration time_of_operation() const { return timeline_ ? time() : context_.time_of_operation(); }

    /// Accounts the time since the last reading as enabled and not running.
    void account_wait();
    /// The same, up to `time_of_operation`.
    void account_wait_for_read() { account_wait_until(time_of_operation()); }
    /// Flags the count of each member as having lost something that cannot be measured.
    void add_gap() const;

    /// Puts its clients' groups in the error state, at the end of this operation.
    void fail(std::string reason);
    bool failing() const { return failure_ != nullptr; }

    /// The limited PMU that it queues for. Null if it has none, and runs whenever it is enabled.
    ManagedPmu* limited_pmu() const { return limited_pmu_; }
    /// Its queue, while it is enabled.
    Queue* queue() const { return queue_; }
    Rank rank() const { return rank_; }
    /// The reconciler that has it planned or running.
    const Reconciler* reconciler() const { return reconciler_; }
    bool running() const { return running_since_ != not_running; }
    /// How long it has run since it started, or since this was last asked.
    Duration take_time_served(Time now) { return now - std::exchange(running_since_, now); }
    bool shareable() const { return in_shareable_.is_linked(); }

    /// The clients' groups that count through it.
    boost::intrusive::list<Group, boost::intrusive::base_hook<GroupLink>> groups;
    /// Whether the members have been seen to fit on the limited PMU, under the present policy.
    mutable bool known_to_fit = false;

private:
    friend class Context;       // sets the limited PMU
    friend class Queue;         // sets the queue and the rank
    friend class Reconciler;    // starts and stops it
    friend class GroupSharing;  // finds it by its key

    struct Failure;
    static constexpr Time not_running = Time::max();  // An optional would make each group 16 bytes dearer.

    OperationQueue& operations() const { return context_.operations(); }
    void account_wait_until(Duration until);

    bool pinned_;
    bool exclusive_;
    std::optional<Cpu> bound_to_;
    std::chrono::duration<std::uint32_t, std::micro> handicap_{};  // the random part of `rank_.served`
    ContextTime& context_;
    const FailureHandler& on_failure_;
    Members members_;
    std::uint64_t generation_ = 0;
    std::shared_ptr<TaskTimeline> timeline_;
    std::unique_ptr<Failure> failure_;

    ManagedPmu* limited_pmu_ = nullptr;
    Queue* queue_ = nullptr;
    TreeLink in_queue_;
    Rank rank_;
    Reconciler* reconciler_ = nullptr;
    Time running_since_ = not_running;
    TreeLink in_shareable_;
    std::size_t sharing_key_ = 0;
};

template <auto Key>
struct KeyOf {
    using type = std::remove_cvref_t<std::invoke_result_t<decltype(Key), SchedGroup>>;
    const type& operator()(const SchedGroup& group) const { return group.*Key; }
};

/// Groups in the order of their member `Key`.
template <TreeLink SchedGroup::* Link, auto Key>
using GroupTree =
    boost::intrusive::multiset<SchedGroup, boost::intrusive::member_hook<SchedGroup, TreeLink, Link>,
                               boost::intrusive::key_of_value<KeyOf<Key>>>;

}  // namespace perfcore
