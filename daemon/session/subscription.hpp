#pragma once

#include "daemon/session/session.hpp"

namespace perfcore::daemon {

/// Readings of some events at whole multiples of an interval.
///
/// On the real clock its timer only asks for a turn. Readings then share the loop with requests, so that
/// too many of them are skipped and delay no tick.
class Subscription {
public:
    virtual ~Subscription();

    /// Leaves out an event that is being closed. False if that leaves none.
    virtual bool drop(const OpenEvent& event) = 0;
    void push();

protected:
    /// Refuses if it would take the user past a limit.
    Subscription(Session& session, std::int64_t number, OpenEvents events, Duration interval);

    /// `beat` is the number of whole intervals since the start.
    virtual void deliver(Time now, Duration::rep beat) = 0;

    proto::SubscriptionId id() const { return static_cast<proto::SubscriptionId>(number_); }
    NotificationSink& sink() const { return session_.sink_; }
    Time due() const { return due_; }
    bool on_manual_clock() const;

    Session& session_;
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
