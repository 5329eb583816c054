#pragma once

#include "daemon/session/subscription.hpp"

namespace perfcore::daemon {

/// A subscription that sends the notification `reading`, with estimates for the time since the last.
class Notifier final : public Subscription {
public:
    Notifier(Subscriber& subscriber, std::int64_t number, const OpenEvents& events, Duration interval)
        : Subscription(subscriber, number, events, interval) {}

    bool drop(const Subscribed& place) override;

private:
    Steps<> begin() override;
    Steps<> deliver(Time now, Duration::rep beat) override;

    Duration::rep beat_last_sent_ = 0;
};

}  // namespace perfcore::daemon
