#include "daemon/subscription.hpp"

#include <algorithm>

#include "daemon/json_text.hpp"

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
    for (const Count& count : session.count(events_)) previous_.push_back(count.total);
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
    constexpr std::size_t counts_per_step = 1024;
    const Service& service = session_.service();
    const Time now = service.clock().now();
    const auto beat = (now - start_) / interval_;
    due_ = start_ + interval_ * (beat + 1);
    timer_.arm(due_);
    if (session_.outlet_.congested()) return;

    proto::Reading reading{
        .subscription = static_cast<proto::SubscriptionId>(number_),
        .timestamp = now.time_since_epoch(),
        .missed = static_cast<std::uint64_t>(beat - std::exchange(beat_last_sent_, beat) - 1)};
    const std::vector<Count> counts = session_.count(events_);
    reading.counts.reserve(counts.size());
    for (std::size_t i = 0; i < events_.size(); ++i) {
        const Estimate interval = counts[i].since(std::exchange(previous_[i], counts[i].total));
        reading.counts.push_back(describe(*events_[i], counts[i]));
        reading.counts.back().interval = {interval.value, interval.enabled, interval.running, interval.scaled,
                                          interval.margin};
        if ((i + 1) % counts_per_step == 0) service.keep_time();
    }
    session_.outlet_.notify("reading", text_of(std::move(reading), service.keep_time));
}

}  // namespace perfcore::daemon
