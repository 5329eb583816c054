#include "daemon/subscription.hpp"

#include <algorithm>

namespace perfcore::daemon {

Subscription::Subscription(Session& session, Outlet& outlet, proto::SubscriptionId id,
                           std::vector<Event*> events, Duration interval)
    : session_(session),
      outlet_(outlet),
      id_(id),
      events_(std::move(events)),
      interval_(interval),
      start_(session.service().clock().now()),
      timer_(session.service().clock(), [this] { push(); }) {
    for (const Count& count : session.service().core().read(events_)) previous_.push_back(count.total);
    timer_.arm(start_ + interval_);
}

bool Subscription::drop(const Event& event) {
    for (auto found = std::ranges::find(events_, &event); found != events_.end();
         found = std::ranges::find(events_, &event)) {
        previous_.erase(previous_.begin() + (found - events_.begin()));
        events_.erase(found);
    }
    return !events_.empty();
}

void Subscription::push() {
    const Time now = session_.service().clock().now();
    const auto beat = (now - start_) / interval_;
    timer_.arm(start_ + interval_ * (beat + 1));
    if (outlet_.congested()) return;

    proto::Reading reading{
        .subscription = id_,
        .timestamp = now.time_since_epoch(),
        .missed = static_cast<std::uint64_t>(beat - std::exchange(beat_last_sent_, beat) - 1)};
    const std::vector<Count> counts = session_.service().core().read(events_);
    for (std::size_t i = 0; i < events_.size(); ++i) {
        const Estimate interval = counts[i].since(std::exchange(previous_[i], counts[i].total));
        reading.counts.push_back(session_.describe(*events_[i], counts[i]));
        reading.counts.back().interval = {interval.value, interval.enabled, interval.running, interval.scaled,
                                          interval.margin};
    }
    outlet_.notify(reading);
}

}  // namespace perfcore::daemon
