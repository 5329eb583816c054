#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "daemon/access/ptrace_check.hpp"
#include "daemon/service/service.hpp"
#include "daemon/session/notification_sink.hpp"
#include "daemon/session/handle_table.hpp"

namespace perfcore::daemon {

class Subscription;

/// What one connection owns, within its user's rights and quotas: its handles and subscriptions, which end
/// with it.
class Session {
public:
    /// Refuses a peer that has no grant, or too many connections.
    Session(Service& service, NotificationSink& sink, Peer peer, int socket);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

    Service& service() const { return service_; }
    const Peer& peer() const { return peer_; }
    Account& account() const { return *account_; }

    /// The PMU whose names this client may not learn, if any. Refuses an event string that asks for one.
    const PmuInfo* hidden_pmu(std::string_view event) const;
    /// The target of an open, whose `pid` is in the client's namespace.
    Target find_target(int pid, int cpu);
    /// `pid` is the client's name for the task, if there is one.
    proto::Handle open(ManagedPmu& pmu, const EventAttr& attr, Pid pid, std::optional<std::int64_t> leader,
                       std::string name);
    void close(std::int64_t handle);
    /// Refuses with EBADF, or with EACCES if the event has been withdrawn.
    Event& event(std::int64_t handle) const;
    /// The same, before a change that may give its group another place.
    Event& event_to_regroup(std::int64_t handle);
    void disable(std::int64_t handle, Reach reach);

    OpenEvents events(std::span<const std::int64_t> handles, Reach reach) const;
    /// Gives `use` the index and the count of each event, and returns the time of the last reading. Timers
    /// run between the slices of a long list, but never within a group.
    Time count(const OpenEvents& events, const std::function<void(std::size_t, Count&&)>& use) const;
    /// The result of `read`, as JSON.
    std::string read(const OpenEvents& events) const;

    proto::SubscriptionId subscribe(OpenEvents events, Duration interval);
    proto::SubscriptionId publish(OpenEvents events, Duration interval);
    void unsubscribe(std::int64_t subscription);
    /// False if none was due.
    bool push_due_reading();

    /// Tells the client of samples that it lost while it was not reading.
    void report_losses();
    /// Withdraws what the grants no longer allow.
    void review_rights();

private:
    friend class OpenEvent;
    friend class Subscription;

    /// The samples of one event that its client has been neither sent nor told of.
    struct Losses {
        std::uint64_t unread = 0;
        std::uint64_t throttled = 0;
    };

    void report_losses_of(std::int64_t handle);
    OpenEvent& find(std::int64_t handle) const;
    OpenEvents group_of(const OpenEvent& member) const;
    proto::SubscriptionId keep(std::unique_ptr<Subscription> subscription);
    std::shared_ptr<TaskWatch::Claim> claim(TaskId task, Pid pid);
    void review_task(const OpenEvent& open);
    void withdraw_group(const OpenEvent& member, const Refusal& why);

    Service& service_;
    NotificationSink& sink_;
    Peer peer_;
    std::shared_ptr<Account> account_;
    Charge as_connection_;
    Charge as_descriptors_;
    std::optional<PtraceCheck> ptrace_check_;  // on a real machine

    std::int64_t last_handle_ = 0;
    mutable std::unordered_map<std::int64_t, OpenEvent> open_;
    Charge as_events_;
    std::map<std::int64_t, Losses> losses_;  // by handle

    std::int64_t last_subscription_ = 0;
    std::set<std::pair<Time, std::int64_t>> due_subscriptions_;
    std::map<std::int64_t, std::unique_ptr<Subscription>> subscriptions_;
};

}  // namespace perfcore::daemon
