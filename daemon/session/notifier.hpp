#pragma once

#include "daemon/session/subscription.hpp"

namespace perfcore::daemon {

/// A subscription that sends the notification `reading`, with estimates for the time since the last.
class Notifier final : public Subscription {
public:
    struct SavedPlace {
        std::int64_t handle = 0;
        Totals previous;
    };
    struct Saved {
        std::int64_t number = 0;
        Duration interval{};
        Time start;
        Time due;
        Duration::rep beat_last_sent = 0;
        std::vector<SavedPlace> places;
    };

    Notifier(Subscriber& subscriber, std::int64_t number, const OpenEvents& events, Duration interval)
        : Subscription(subscriber, number, events, interval) {}

    bool drop(const Subscribed& place) override;

    Saved save() const;
    /// In place of `start`. It must have been made with the events of those places.
    void resume(const Saved& saved);

private:
    Steps<> begin() override;
    Steps<> deliver(Time now, Duration::rep beat) override;

    Duration::rep beat_last_sent_ = 0;
};

}  // namespace perfcore::daemon
