#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <string>

#include <boost/container/small_vector.hpp>
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

#include "core/accounting/context_time.hpp"

namespace perfcore {

class Queue;
class Reconciler;
struct Group;

/// A position in a queue. `served` stays zero, and the order is Linux's, until a write limit binds.
struct Rank {
    Duration served{};
    std::uint64_t turn = 0;

    auto operator<=>(const Rank&) const = default;
};

// As in the kernel, the links of lists and trees are inside what they hold, which saves an allocation for
// each.
using GroupLink = boost::intrusive::list_base_hook<>;
using TreeLink = boost::intrusive::set_member_hook<boost::intrusive::optimize_size<true>>;

/// A group as the scheduler sees it: a position in a context's queue, and a slot for each enabled member.
/// Clients' groups attach to it, several if they share.
class SchedGroup : public RefCounted<SchedGroup> {
public:
    using Members = boost::container::small_vector<Ref<SharedEvent>, 1>;

    /// Puts the groups of a place in the error state.
    using FailureHandler = std::function<void(SchedGroup&, const std::string& reason)>;

    /// `on_failure` must outlive it.
    SchedGroup(ContextTime& context, const EventAttr& leader, const FailureHandler& on_failure);
    ~SchedGroup();

    const ContextTime& context() const { return context_; }
    bool pinned() const { return pinned_; }
    bool exclusive() const { return exclusive_; }
    /// A task's place may be bound to one CPU.
    bool may_run_on(std::optional<Cpu> cpu) const { return !cpu || !bound_to_ || bound_to_ == cpu; }
    std::optional<Cpu> bound_to() const { return bound_to_; }

    /// The enabled members, leader first; empty while the leader is not enabled.
    const Members& members() const { return members_; }
    bool has(const SharedEvent& shared) const;
    bool has_registers() const;
    /// Changes when a member joins, and differs between places.
    std::uint64_t generation() const { return generation_; }
    /// Only after `withdraw`.
    void set_members(Members members);

    /// The context's time, or the group's own in a task that the machine cannot observe.
    Duration time() const;

    /// Accounts the time since the last reading as enabled and not running.
    void account_wait();
    /// The same, up to a time that is asked for only once in an operation.
    void account_wait_for_read() {
        account_wait_until(timeline_ ? timeline_->elapsed() : context_.time_of_operation());
    }
    /// Flags the count of each member as having lost something that cannot be measured.
    void add_gap() const;

    /// Puts its groups in the error state, at the end of this operation.
    void fail(std::string reason);
    bool failing() const { return failure_ != nullptr; }

    /// Whether the lineup has been seen to fit on its home, under the present policy.
    mutable bool known_to_fit = false;

    // Kept by its context and queue.
    ManagedPmu* limited_pmu = nullptr;  ///< the limited PMU that it queues for
    Queue* queue = nullptr;             ///< while it is enabled
    TreeLink in_queue;
    Rank rank;

    // Kept by the stage that has it planned or running.
    Reconciler* reconciler = nullptr;
    std::optional<Time> serving_since;  ///< set while it runs

    bool running() const { return serving_since.has_value(); }

    // Kept by the placer.
    boost::intrusive::list<Group, boost::intrusive::base_hook<GroupLink>> groups;
    TreeLink in_shared;
    std::size_t sharing_key = 0;  ///< a hash, while it can be shared

private:
    struct Failure;

    OperationQueue& operations() const { return context_.operations(); }
    void account_wait_until(Duration until);

    bool pinned_;
    bool exclusive_;
    std::optional<Cpu> bound_to_;
    ContextTime& context_;
    const FailureHandler& on_failure_;
    Members members_;
    std::uint64_t generation_ = 0;
    std::shared_ptr<TaskTimeline> timeline_;
    std::unique_ptr<Failure> failure_;
};

template <auto Key>
struct KeyOf {
    using type = std::remove_cvref_t<std::invoke_result_t<decltype(Key), SchedGroup>>;
    const type& operator()(const SchedGroup& group) const { return group.*Key; }
};

/// Places in the order of their member `Key`.
template <TreeLink SchedGroup::* Link, auto Key>
using GroupTree =
    boost::intrusive::multiset<SchedGroup, boost::intrusive::member_hook<SchedGroup, TreeLink, Link>,
                               boost::intrusive::key_of_value<KeyOf<Key>>>;

}  // namespace perfcore
