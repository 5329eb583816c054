#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "base/weak_map.hpp"
#include "daemon/access/direct_events.hpp"
#include "daemon/access/limits.hpp"
#include "daemon/access/peer.hpp"

namespace perfcore::daemon {

/// What one user holds, over all of its connections. A charge that would pass a limit is refused.
class Account {
public:
    Account(const Peer& peer, const Limits& limits) : uid_(peer.uid), limits_(limits) {}

    unsigned uid() const { return uid_; }
    Charge charge_connection();
    /// Forgets the direct descriptors that have been closed, if they are many or fill the quota.
    Steps<> make_room_for_event();
    void require_room_for_event() const;
    Charge charge_subscription();
    Charge charge_subscribed_events(std::size_t more);
    /// How many bytes may wait to be sent on each of the user's connections.
    std::size_t queue_allowance() const;
    bool buffers_too_much() const { return buffered_bytes > limits_.buffered_bytes(); }

    std::size_t buffered_bytes = 0;
    std::size_t descriptors = 0;
    std::size_t events = 0;
    std::size_t pages = 0;
    std::map<std::string, std::size_t> events_by_pmu;
    DirectEvents direct;

private:
    bool has_room_for_event() const { return events + direct.count() < limits_.max_events; }

    unsigned uid_;
    const Limits& limits_;
    std::size_t connections_ = 0;
    std::size_t subscriptions_ = 0;
    std::size_t subscribed_events_ = 0;
};

/// The accounts of the users who are connected, or may still hold direct descriptors.
class Accounts {
public:
    /// All else that an account holds is charged again by the connections that are restored.
    struct Saved {
        unsigned uid = 0;
        std::vector<DirectEvents::SavedSet> direct;
    };

    explicit Accounts(const Limits& limits) : limits_(limits) {}

    /// What users hold already stays theirs.
    void set_limits(const Limits& limits) { limits_ = limits; }
    /// Calls `charge` with no limit in force, for what users held in an earlier daemon.
    void without_limits(const std::function<void()>& charge);

    std::vector<Saved> save(LentDescriptors& lent) const;
    void restore(const Saved& saved, ReceivedDescriptors& received);

    std::shared_ptr<Account> of(const Peer& peer);

    /// Unprivileged users together get three quarters of the daemon's descriptors, and none of them more than
    /// it leaves for the others. Trusted users are not charged.
    Charge charge_descriptors(const Peer& peer, Account& account, std::size_t descriptors);
    Charge charge_page(const Peer& peer, Account& account);

    /// Keeps an account that is to have direct descriptors, so that a new connection does not renew its
    /// quota. Each that is new lets go of those that have neither a connection nor a descriptor left.
    Steps<> keep(std::shared_ptr<Account> account);

    /// By user: a descriptor that a client should not have sent, until another thread has closed it.
    WeakMap<unsigned, int> stray_descriptors;

private:
    std::size_t total_of(std::size_t Account::* held) const;

    Limits limits_;
    bool shares_out_descriptors_ = true;
    std::map<unsigned, std::weak_ptr<Account>> by_uid_;
    std::set<std::shared_ptr<Account>> kept_;
};

}  // namespace perfcore::daemon
