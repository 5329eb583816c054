#include "daemon/session/subscription.hpp"

namespace perfcore::daemon {

Subscription::Subscription(Subscriber& subscriber, std::int64_t number, const OpenEvents& events,
                           Duration interval)
    : subscriber_(subscriber),
      number_(number),
      as_subscription_(subscriber.account.charge_subscription()),
      interval_(interval),
      start_(subscriber.service.clock().now()),
      due_(start_ + interval),
      timer_(subscriber.service.clock(), [this] { fall_due(); }) {
    if (events.empty()) throw Refusal(EINVAL, "A subscription needs at least one handle.");
    as_events_ = subscriber.account.charge_subscribed_events(events.size());
    unplaced_ = events;
}

Subscription::~Subscription() { subscriber_.due.erase({due_, number_}); }

Steps<> Subscription::start() {
    constexpr std::size_t places_per_step = 2048;
    const OpenEvents events = std::exchange(unplaced_, {});
    for (OpenEvent* event : events) {
        add_place(*event);
        if (places_.size() % places_per_step == 0) co_await next_step();
    }
    co_await begin();
    timer_.arm(due_);
    co_return {};
}

std::list<Subscribed>& Subscription::resume_at(Schedule schedule) {
    for (OpenEvent* event : std::exchange(unplaced_, {})) add_place(*event);
    start_ = schedule.start;
    timer_.arm(due_ = schedule.due);
    return places_;
}

void Subscription::add_place(OpenEvent& event) {
    const auto place = places_.emplace(places_.end());
    *place = {{}, this, place, &event, places_.size() - 1, {}};
    subscriber_.places[&event].push_back(*place);
}

Steps<> Subscription::push() {
    const Time now = subscriber_.service.clock().now();
    const auto beat = (now - start_) / interval_;
    due_ = start_ + interval_ * (beat + 1);
    timer_.arm(due_);
    return deliver(now, beat);
}

bool Subscription::drop(const Subscribed& place) {
    places_.erase(place.self);
    return !places_.empty();
}

Steps<> Subscription::read_each(std::function<void(Subscribed&, Count&&)> use) {
    OpenEvents events;
    events.reserve(places_.size());
    for (const Subscribed& place : places_) events.push_back(place.event);
    auto next = places_.begin();
    const UseCount use_next = [&](const OpenEvent& /*event*/, Count&& count) {
        use(*next++, std::move(count));
    };
    co_await read_counts(subscriber_.service, events, use_next);
    co_return {};
}

bool Subscription::on_manual_clock() const {
    return dynamic_cast<const ManualClock*>(&subscriber_.service.clock()) != nullptr;
}

void Subscription::fall_due() {
    if (on_manual_clock()) return Job(push()).finish();
    subscriber_.due.emplace(due_, number_);
    subscriber_.sink.wake();
}

}  // namespace perfcore::daemon
