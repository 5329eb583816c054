#pragma once

#include <vector>

#include "daemon/session/subscription.hpp"

namespace perfcore::daemon {

/// A subscription that sends the notification `reading`, with estimates for the time since the last.
class Notifier final : public Subscription {
public:
    Notifier(Subscriber& subscriber, std::int64_t number, OpenEvents events, Duration interval);

    bool drop(const OpenEvent& event) override;

private:
    void deliver(Time now, Duration::rep beat) override;

    std::vector<Totals> previous_;
    Duration::rep beat_last_sent_ = 0;
};

}  // namespace perfcore::daemon
