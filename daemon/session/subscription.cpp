#include "daemon/session/subscription.hpp"

namespace perfcore::daemon {

Subscription::Subscription(Subscriber& subscriber, std::int64_t number, OpenEvents events, Duration interval)
    : subscriber_(subscriber),
      events_(std::move(events)),
      number_(number),
      as_subscription_(subscriber.account.charge_subscription()),
      interval_(interval),
      start_(subscriber.service.clock().now()),
      due_(start_ + interval),
      timer_(subscriber.service.clock(), [this] { fall_due(); }) {
    if (events_.empty()) throw Refusal(EINVAL, "A subscription needs at least one handle.");
    as_events_ = subscriber.account.charge_subscribed_events(events_.size());
    timer_.arm(due_);
}

Subscription::~Subscription() { subscriber_.due.erase({due_, number_}); }

bool Subscription::on_manual_clock() const {
    return dynamic_cast<const ManualClock*>(&subscriber_.service.clock()) != nullptr;
}

void Subscription::fall_due() {
    if (on_manual_clock()) return push();
    subscriber_.due.emplace(due_, number_);
    subscriber_.sink.wake();
}

void Subscription::push() {
    const Time now = subscriber_.service.clock().now();
    const auto beat = (now - start_) / interval_;
    due_ = start_ + interval_ * (beat + 1);
    timer_.arm(due_);
    deliver(now, beat);
}

}  // namespace perfcore::daemon
