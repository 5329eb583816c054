#include "daemon/access/accounts.hpp"

#include <sys/resource.h>

#include "base/error.hpp"

namespace perfcore::daemon {

Charge Account::charge_connection() {
    if (connections_ < limits_.max_connections) return {connections_, 1};
    throw Refusal(EMFILE,
                  "User {} may have {} connections; close some, or raise max_connections in [limits].", uid_,
                  limits_.max_connections);
}

Steps<> Account::make_room_for_event() {
    if (!has_room_for_event() || direct.is_due_for_review()) co_await direct.review();
    co_return {};
}

void Account::require_room_for_event() const {
    if (has_room_for_event()) return;
    throw Refusal(EMFILE,
                  "User {} may have {} events open over all of its connections{}; close some, or raise "
                  "max_events in [limits].",
                  uid_, limits_.max_events, direct.count() > 0 ? " and direct descriptors" : "");
}

Charge Account::charge_subscription() {
    if (subscriptions_ < limits_.max_subscriptions) return {subscriptions_, 1};
    throw Refusal(ENOSPC,
                  "User {} may have {} subscriptions; end some, or raise max_subscriptions in [limits].",
                  uid_, limits_.max_subscriptions);
}

Charge Account::charge_subscribed_events(std::size_t more) {
    if (subscribed_events_ + more <= limits_.max_subscribed_events) return {subscribed_events_, more};
    throw Refusal(ENOSPC,
                  "The subscriptions of user {} may cover {} events in all; end some, or raise "
                  "max_subscribed_events in [limits].",
                  uid_, limits_.max_subscribed_events);
}

// Once a user has half of what it may buffer, only those of its connections that are being read go on.
std::size_t Account::queue_allowance() const {
    constexpr std::size_t trickle = 4096;
    return buffered_bytes * 2 > limits_.buffered_bytes() ? trickle : limits_.max_queued_bytes;
}

std::shared_ptr<Account> Accounts::of(const Peer& peer) {
    std::erase_if(by_uid_, [](const auto& entry) { return entry.second.expired(); });
    auto account = by_uid_[peer.uid].lock();
    if (!account) by_uid_[peer.uid] = account = std::make_shared<Account>(peer, limits_);
    return account;
}

Charge Accounts::charge_descriptors(const Peer& peer, Account& account, std::size_t descriptors) {
    if (descriptors == 0 || peer.is_trusted()) return {};
    const std::size_t held_by_all = total_of(&Account::descriptors) + descriptors;
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    if (!shares_out_descriptors_ || held_by_all + account.descriptors + descriptors <= limit.rlim_cur / 4 * 3)
        return {account.descriptors, descriptors};
    throw Refusal(EMFILE,
                  "User {} has its share of the daemon's {} file descriptors; close some events or "
                  "connections, or raise the daemon's limit (ulimit -n, or LimitNOFILE= in its unit).",
                  peer.uid, limit.rlim_cur);
}

Charge Accounts::charge_page(const Peer& peer, Account& account) {
    if (account.pages >= limits_.max_pages) {
        throw Refusal(ENOSPC, "User {} may have {} shared pages; end some, or raise max_pages in [limits].",
                      peer.uid, limits_.max_pages);
    }
    if (total_of(&Account::pages) >= most_pages_of_all_users) {
        throw Refusal(ENOSPC,
                      "The daemon has its limit of {} shared pages; end some, or put more events in each.",
                      most_pages_of_all_users);
    }
    return {account.pages, 1};
}

Steps<> Accounts::keep(std::shared_ptr<Account> account) {
    if (!kept_.insert(account).second) co_return {};
    const std::vector<std::weak_ptr<Account>> all(kept_.begin(), kept_.end());
    for (const auto& each : all) {
        if (each.use_count() != 1) continue;
        const auto absent = each.lock();
        co_await absent->direct.review();
        if (absent->direct.count() == 0 && absent.use_count() == 2) kept_.erase(absent);
        co_await next_step();
    }
    co_return {};
}

void Accounts::without_limits(const std::function<void()>& charge) {
    const Limits usual = limits_;
    limits_.max_connections = limits_.max_subscriptions = limits_.max_subscribed_events = SIZE_MAX;
    shares_out_descriptors_ = false;
    charge();
    shares_out_descriptors_ = true;
    limits_ = usual;
}

std::vector<Accounts::Saved> Accounts::save(LentDescriptors& lent) const {
    std::vector<Saved> saved;
    for (const auto& account : kept_) saved.push_back({account->uid(), account->direct.save(lent)});
    return saved;
}

void Accounts::restore(const Saved& saved, ReceivedDescriptors& received) {
    const Peer peer{.uid = saved.uid};
    Account& account = **kept_.insert(of(peer)).first;
    for (const auto& set : saved.direct)
        account.direct.restore(set, received, charge_descriptors(peer, account, 1));
}

std::size_t Accounts::total_of(std::size_t Account::* held) const {
    std::size_t total = 0;
    for (const auto& [uid, entry] : by_uid_) {
        if (const auto each = entry.lock()) total += (*each).*held;
    }
    return total;
}

}  // namespace perfcore::daemon
