#include "daemon/session/subscription.hpp"

namespace perfcore::daemon {

Subscription::Subscription(Session& session, std::int64_t number, OpenEvents events, Duration interval)
    : session_(session),
      events_(std::move(events)),
      number_(number),
      as_subscription_(session.account().charge_subscription()),
      interval_(interval),
      start_(session.service().clock().now()),
      due_(start_ + interval),
      timer_(session.service().clock(), [this] { fall_due(); }) {
    if (events_.empty()) throw Refusal(EINVAL, "A subscription needs at least one handle.");
    as_events_ = session.account().charge_subscribed_events(events_.size());
    timer_.arm(due_);
}

Subscription::~Subscription() { session_.due_subscriptions_.erase({due_, number_}); }

bool Subscription::on_manual_clock() const {
    return dynamic_cast<const ManualClock*>(&session_.service().clock()) != nullptr;
}

void Subscription::fall_due() {
    if (on_manual_clock()) return push();
    session_.due_subscriptions_.emplace(due_, number_);
    sink().wake();
}

void Subscription::push() {
    const Time now = session_.service().clock().now();
    const auto beat = (now - start_) / interval_;
    due_ = start_ + interval_ * (beat + 1);
    timer_.arm(due_);
    deliver(now, beat);
}

}  // namespace perfcore::daemon
