#pragma once

#include <list>
#include <set>
#include <unordered_map>

#include <boost/intrusive/list.hpp>

#include "daemon/session/handle_table.hpp"

namespace perfcore::daemon {

class Subscription;

/// One event's place in one subscription. It is also in a list of all that event's places, so that a close
/// need not search.
struct Subscribed
    : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
    Subscription* subscription = nullptr;
    std::list<Subscribed>::iterator self;
    OpenEvent* event = nullptr;
    std::size_t index = 0;  ///< among the events that the subscription began with
    Totals previous;        ///< at the last reading that was sent
};

/// The client that subscriptions belong to.
struct Subscriber {
    using Places = boost::intrusive::list<Subscribed, boost::intrusive::constant_time_size<false>>;

    Service& service;
    NotificationSink& sink;
    const Peer& peer;
    Account& account;
    /// The deadlines and numbers of the subscriptions that wait for a turn to push a reading.
    std::set<std::pair<Time, std::int64_t>> due;
    std::unordered_map<const OpenEvent*, Places> places;
};

/// Reads some events at whole multiples of an interval.
///
/// On the real clock its timer only asks for a turn. Readings then share the loop with requests, so that
/// too many of them are skipped and delay no tick.
class Subscription {
public:
    virtual ~Subscription();

    std::int64_t number() const { return number_; }
    /// Takes the first reading, and starts the timer.
    Steps<> start();
    Steps<> push();
    /// Leaves out an event that is being closed. Returns false if that leaves none.
    virtual bool drop(const Subscribed& place);

protected:
    /// Refuses if it would take the user past a limit.
    Subscription(Subscriber& subscriber, std::int64_t number, const OpenEvents& events, Duration interval);

    virtual Steps<> begin() = 0;
    /// `beat` is the number of whole intervals since the start.
    virtual Steps<> deliver(Time now, Duration::rep beat) = 0;

    Steps<> read_each(std::function<void(Subscribed&, Count&&)> use);
    std::size_t size() const { return places_.size() + unplaced_.size(); }
    Time due() const { return due_; }
    bool on_manual_clock() const;

    /// The beats on which it reads.
    struct Schedule {
        Time start;
        Time due;
    };
    Schedule schedule() const { return {start_, due_}; }
    Duration interval() const { return interval_; }
    const std::list<Subscribed>& places() const { return places_; }
    /// In place of `start`, for one that another daemon began. It takes no reading.
    std::list<Subscribed>& resume_at(Schedule schedule);

    Subscriber& subscriber_;
    Charge as_events_;

private:
    void add_place(OpenEvent& event);
    void fall_due();

    std::int64_t number_;
    Charge as_subscription_;
    std::list<Subscribed> places_;
    OpenEvents unplaced_;  // until it starts
    Duration interval_;
    Time start_;
    Time due_;
    Timer timer_;
};

}  // namespace perfcore::daemon
