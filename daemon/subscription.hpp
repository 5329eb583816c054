#pragma once

#include <vector>

#include "daemon/session.hpp"

namespace perfcore::daemon {

/// Pushes readings at whole multiples of an interval, each with its estimate for the time since the last.
///
/// On the real clock its timer only asks for a turn. Readings then share the loop with requests, so that
/// too many of them are skipped and delay no tick.
class Subscription {
public:
    /// Refuses if it would take the user past a limit.
    Subscription(Session& session, std::int64_t number, OpenEvents events, Duration interval);
    ~Subscription();

    /// Leaves out an event that is being closed. False if that leaves none.
    bool drop(const OpenEvent& event);
    void push();

private:
    void fall_due();

    Session& session_;
    std::int64_t number_;
    Charge as_subscription_;
    Charge as_events_;
    OpenEvents events_;
    std::vector<Tally> previous_;
    Duration interval_;
    Time start_;
    Time due_;
    Duration::rep beat_last_sent_ = 0;
    Timer timer_;
};

}  // namespace perfcore::daemon
