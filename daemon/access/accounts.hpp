#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "daemon/access/limits.hpp"
#include "daemon/access/peer.hpp"

namespace perfcore::daemon {

/// An amount that is part of a total for as long as this lives.
class Charge {
public:
    Charge() = default;
    Charge(std::size_t& total, std::size_t amount) : total_(&total) { set(amount); }
    Charge(Charge&& other) noexcept
        : total_(std::exchange(other.total_, nullptr)), amount_(std::exchange(other.amount_, 0)) {}
    Charge& operator=(Charge other) noexcept {
        std::swap(total_, other.total_);
        std::swap(amount_, other.amount_);
        return *this;
    }
    ~Charge() { set(0); }

    std::size_t amount() const { return amount_; }
    void set(std::size_t amount) {
        if (total_ != nullptr) *total_ += amount - std::exchange(amount_, amount);
    }

private:
    std::size_t* total_ = nullptr;
    std::size_t amount_ = 0;
};

/// What one user holds, over all of its connections. A charge that would pass a limit is refused.
class Account {
public:
    Account(const Peer& peer, const Limits& limits) : uid_(peer.uid), limits_(limits) {}

    Charge charge_connection();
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

private:
    unsigned uid_;
    const Limits& limits_;
    std::size_t connections_ = 0;
    std::size_t subscriptions_ = 0;
    std::size_t subscribed_events_ = 0;
};

/// The accounts of the users who are connected.
class Accounts {
public:
    /// Follows `limits` as they change.
    explicit Accounts(const Limits& limits) : limits_(limits) {}

    std::shared_ptr<Account> of(const Peer& peer);

    /// Unprivileged users together get three quarters of the daemon's descriptors, and none of them more than
    /// it leaves for the others. Trusted users are not charged.
    Charge charge_descriptors(const Peer& peer, Account& account, std::size_t descriptors);
    Charge charge_page(const Peer& peer, Account& account);

private:
    std::size_t total_of(std::size_t Account::* held) const;

    const Limits& limits_;
    std::map<unsigned, std::weak_ptr<Account>> by_uid_;
};

}  // namespace perfcore::daemon
