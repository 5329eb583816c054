#include "daemon/subscription.hpp"

#include <algorithm>

#include "proto/counts_text.hpp"

namespace perfcore::daemon {

Subscription::Subscription(Session& session, std::int64_t number, OpenEvents events, Duration interval)
    : session_(session),
      number_(number),
      as_subscription_(session.account().charge_subscription()),
      as_events_(session.account().charge_subscribed_events(events.size())),
      events_(std::move(events)),
      interval_(interval),
      start_(session.service().clock().now()),
      due_(start_ + interval),
      timer_(session.service().clock(), [this] { fall_due(); }) {
    session.count(events_, [&](std::size_t /*index*/, Count&& count) { previous_.push_back(count.total); });
    timer_.arm(due_);
}

Subscription::~Subscription() { session_.due_subscriptions_.erase({due_, number_}); }

bool Subscription::drop(const OpenEvent& event) {
    auto kept = static_cast<std::size_t>(std::ranges::find(events_, &event) - events_.begin());
    if (kept == events_.size()) return true;
    for (std::size_t i = kept; i < events_.size(); ++i) {
        if (events_[i] == &event) continue;
        events_[kept] = events_[i];
        previous_[kept++] = previous_[i];
    }
    events_.resize(kept);
    previous_.resize(kept);
    if (previous_.capacity() > 2 * kept) {
        events_.shrink_to_fit();
        previous_.shrink_to_fit();
    }
    as_events_.set(kept);
    return kept > 0;
}

void Subscription::fall_due() {
    if (dynamic_cast<const ManualClock*>(&session_.service().clock()) != nullptr) return push();
    session_.due_subscriptions_.emplace(due_, number_);
    session_.outlet_.wake();
}

void Subscription::push() {
    const Service& service = session_.service();
    const Time now = service.clock().now();
    const auto beat = (now - start_) / interval_;
    due_ = start_ + interval_ * (beat + 1);
    timer_.arm(due_);
    if (session_.outlet_.congested()) return;

    const proto::Reading rest{
        .subscription = static_cast<proto::SubscriptionId>(number_),
        .timestamp = now.time_since_epoch(),
        .missed = static_cast<std::uint64_t>(beat - std::exchange(beat_last_sent_, beat) - 1)};
    proto::CountsText text(events_.size());
    session_.count(events_, [&](std::size_t i, Count&& count) {
        const Estimate part = count.since(std::exchange(previous_[i], count.total));
        proto::Count described = describe(*events_[i], std::move(count));
        described.interval = {part.value, part.enabled, part.running, part.scaled, part.margin};
        text.add(described);
    });
    session_.outlet_.notify("reading", std::move(text).finish(rest));
}

}  // namespace perfcore::daemon
