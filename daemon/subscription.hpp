#pragma once

#include <vector>

#include "daemon/session.hpp"

namespace perfcore::daemon {

/// Pushes readings at whole multiples of an interval, each with its estimate for the time since the last.
class Subscription {
public:
    Subscription(Session& session, Outlet& outlet, proto::SubscriptionId id, std::vector<Event*> events,
                 Duration interval);

    /// Leaves out an event that is being closed. False if that leaves none.
    bool drop(const Event& event);

private:
    void push();

    Session& session_;
    Outlet& outlet_;
    proto::SubscriptionId id_;
    std::vector<Event*> events_;
    std::vector<Tally> previous_;
    Duration interval_;
    Time start_;
    Duration::rep beat_last_sent_ = 0;
    Timer timer_;
};

}  // namespace perfcore::daemon
