#include "daemon/session/notifier.hpp"

#include <algorithm>

#include "proto/counts_text.hpp"

namespace perfcore::daemon {
namespace {

proto::Count describe_interval(Subscribed& place, Count&& count) {
    const Estimate part = count.since(std::exchange(place.previous, count.total));
    proto::Count described = describe(*place.event, std::move(count));
    described.interval = {part.value, part.enabled, part.running, part.scaled, part.margin};
    // A freeze can be much of an interval, and little of the whole.
    if (part.gap && std::ranges::count(described.flags, "gap") == 0) described.flags.emplace_back("gap");
    return described;
}

}  // namespace

bool Notifier::drop(const Subscribed& place) {
    as_events_.set(size() - 1);
    return Subscription::drop(place);
}

Notifier::Saved Notifier::save() const {
    Saved saved{number(), interval(), schedule().start, schedule().due, beat_last_sent_};
    for (const Subscribed& place : places()) saved.places.push_back({place.event->number(), place.previous});
    return saved;
}

void Notifier::resume(const Saved& saved) {
    beat_last_sent_ = saved.beat_last_sent;
    for (auto each = saved.places.begin(); Subscribed & place : resume_at({saved.start, saved.due}))
        place.previous = each++->previous;
}

Steps<> Notifier::begin() {
    return read_each([](Subscribed& place, Count&& count) { place.previous = count.total; });
}

Steps<> Notifier::deliver(Time now, Duration::rep beat) {
    NotificationSink& sink = subscriber_.sink;
    if (sink.congested()) co_return {};
    const proto::Reading rest{
        .subscription = static_cast<proto::SubscriptionId>(number()),
        .timestamp = now.time_since_epoch(),
        .missed = static_cast<std::uint64_t>(beat - std::exchange(beat_last_sent_, beat) - 1)};
    proto::CountsText text(size(),
                           [&](std::string_view part) { sink.notify_in_parts("reading", part, false); });
    const auto add = [&](Subscribed& place, Count&& count) {
        text.add(describe_interval(place, std::move(count)));
    };
    co_await read_each(add);
    sink.notify_in_parts("reading", std::move(text).finish(rest), true);
    co_return {};
}

}  // namespace perfcore::daemon
