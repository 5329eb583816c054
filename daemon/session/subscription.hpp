#pragma once

#include <set>

#include "daemon/session/handle_table.hpp"

namespace perfcore::daemon {

/// The client that subscriptions belong to.
struct Subscriber {
    Service& service;
    NotificationSink& sink;
    const Peer& peer;
    Account& account;
    /// The deadlines and numbers of the subscriptions that wait for a turn to push a reading.
    std::set<std::pair<Time, std::int64_t>> due;
};

/// Reads some events at whole multiples of an interval.
///
/// On the real clock its timer only asks for a turn. Readings then share the loop with requests, so that
/// too many of them are skipped and delay no tick.
class Subscription {
public:
    virtual ~Subscription();

    /// Leaves out an event that is being closed. Returns false if that leaves none.
    virtual bool drop(const OpenEvent& event) = 0;
    void push();

protected:
    /// Refuses if it would take the user past a limit.
    Subscription(Subscriber& subscriber, std::int64_t number, OpenEvents events, Duration interval);

    /// `beat` is the number of whole intervals since the start.
    virtual void deliver(Time now, Duration::rep beat) = 0;

    proto::SubscriptionId id() const { return static_cast<proto::SubscriptionId>(number_); }
    Time due() const { return due_; }
    bool on_manual_clock() const;

    Subscriber& subscriber_;
    Charge as_events_;
    OpenEvents events_;

private:
    void fall_due();

    std::int64_t number_;
    Charge as_subscription_;
    Duration interval_;
    Time start_;
    Time due_;
    Timer timer_;
};

}  // namespace perfcore::daemon
