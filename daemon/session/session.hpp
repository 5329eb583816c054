#pragma once

#include <map>
#include <memory>
#include <optional>

#include "daemon/access/ptrace_check.hpp"
#include "daemon/session/notifier.hpp"
#include "daemon/session/passed_leader.hpp"

namespace perfcore::daemon {

/// What one connection owns, within its user's rights and quotas: its handles and subscriptions, which end
/// with it.
class Session {
public:
    struct Saved {
        HandleTable::Saved table;
        std::int64_t last_subscription = 0;
        std::optional<SavedDescriptor> passed_leader;
        std::optional<PtraceCheck::Saved> process;
        std::vector<Notifier::Saved> subscriptions;
    };

    /// Refuses a peer that has no grant, or too many connections.
    Session(Service& service, NotificationSink& sink, Peer peer, int socket);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

    Service& service() const { return service_; }
    const Peer& peer() const { return peer_; }
    Account& account() const { return *account_; }
    PassedLeader& passed_leader() { return passed_leader_; }
    HandleTable& handles() { return handles_; }

    /// Leaves out the names that this client may not learn, and refuses an event string that asks for one.
    Steps<std::vector<events::ResolvedEvent>> resolve(std::string event) const;
    /// The target of an open, whose `pid` is in the client's namespace.
    Steps<Target> find_target(int pid, int cpu);
    /// The daemon's path for the root of the client's cgroup namespace.
    CgroupPath cgroup_root() const;
    /// Refuses one that the client may not count, before it says whether there is such a one.
    Ref<const Cgroup> find_cgroup(const std::string& typed) const;
    /// A real task that has been looked up serves for all requests that had arrived by then, and no later
    /// one.
    void note_new_requests() { last_task_.reset(); }
    /// `pid` is the client's name for the task, if there is one.
    proto::Handle open(ManagedPmu& pmu, const EventAttr& attr, Pid pid, std::optional<std::int64_t> leader,
                       std::string name);
    /// Must come before an `open_direct`, and before the lookups for it.
    Steps<> prepare_for_direct() { return service_.accounts().keep(account_); }
    /// Has the kernel's descriptor sent with the answer, and returns the kernel's id for the event.
    std::uint64_t open_direct(ManagedPmu& pmu, EventAttr attr, const DirectAttr& direct, Pid pid);
    void close(std::int64_t handle);
    /// Refuses with EBADF, or with EACCES if the event has been withdrawn.
    Event& event(std::int64_t handle);
    /// Like `event`, but checks the event's task first. Use it before a change that may move the group to
    /// another SchedGroup, since that opens the task again.
    Event& event_to_regroup(std::int64_t handle);
    void disable(std::int64_t handle, Reach reach);

    /// Starts a Subscription of that kind, and returns its number.
    template <typename Kind>
    Steps<std::int64_t> subscribe(const OpenEvents& events, Duration interval) {
        return start(std::make_unique<Kind>(subscriber_, last_subscription_ + 1, events, interval));
    }
    /// Returns false if there is no such one.
    bool unsubscribe(std::int64_t subscription) { return subscriptions_.erase(subscription) > 0; }
    void unsubscribe_all() { subscriptions_.clear(); }
    /// Has a descriptor sent with the answer.
    void enclose(FileDescriptor file) { subscriber_.sink.enclose({.file = std::move(file)}); }
    bool has_due_reading() const { return !subscriber_.due.empty(); }
    /// Pushes the one that has been due longest.
    Steps<> push_due_reading();

    /// Ends all subscriptions and closes all events, which the destructor would do in one step.
    Steps<> close_all();

    Saved save(const EventNumbers& numbers, LentDescriptors& lent) const;
    /// Once its handles and their events have been restored: does the rest, and judges its rights afresh.
    void resume(const Saved& saved, int socket, ReceivedDescriptors& received);

private:
    void charge(OpenEvent& open, const ManagedPmu& pmu, const Target& target);
    void claim_tasks_again();
    Steps<std::int64_t> start(std::unique_ptr<Subscription> subscription);
    /// The PMU whose names this client may not learn, if any.
    struct HiddenNames {
        const PmuInfo* pmu = nullptr;
        std::optional<Refusal> why;
    };
    HiddenNames hidden_names() const;
    /// Null if nothing about the task needs to be watched.
    std::shared_ptr<TaskWatch::Claim> claim(TaskId task, bool inherit);
    /// The same, and refuses unless the client's `pid` still means that task.
    std::shared_ptr<TaskWatch::Claim> claim(TaskId task, Pid pid, bool inherit);
    void review_task(const OpenEvent& open);
    /// Withdraws what the grants no longer allow.
    void review_rights();

    // Members refer to earlier ones: subscriptions end before the events, and the events before the account.
    Service& service_;
    Peer peer_;
    std::shared_ptr<Account> account_;
    Subscriber subscriber_;
    Charge as_connection_;
    Charge as_descriptors_;
    Charge as_events_;
    std::optional<PtraceCheck> ptrace_check_;  // An emulated machine needs none.
    std::optional<TaskId> last_task_;
    PassedLeader passed_leader_{service_, peer_, *account_};
    HandleTable handles_;
    std::int64_t last_subscription_ = 0;
    std::map<std::int64_t, std::unique_ptr<Subscription>> subscriptions_;
    decltype(Service::on_reload)::iterator on_reload_;
};

}  // namespace perfcore::daemon
