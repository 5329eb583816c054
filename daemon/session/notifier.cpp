#include "daemon/session/notifier.hpp"

#include <algorithm>

#include "proto/counts_text.hpp"

namespace perfcore::daemon {

Notifier::Notifier(Subscriber& subscriber, std::int64_t number, OpenEvents events, Duration interval)
    : Subscription(subscriber, number, std::move(events), interval) {
    read_counts(subscriber_.service, events_,
                [&](std::size_t /*index*/, Count&& count) { previous_.push_back(count.total); });
}

bool Notifier::drop(const OpenEvent& event) {
    auto kept = static_cast<std::size_t>(std::ranges::find(events_, &event) - events_.begin());
    if (kept == events_.size()) return true;
    for (std::size_t i = kept; i < events_.size(); ++i) {
        if (events_[i] == &event) continue;
        events_[kept] = events_[i];
        previous_[kept++] = previous_[i];
    }
    events_.resize(kept);
    previous_.resize(kept);
    if (previous_.capacity() > 2 * kept) {
        events_.shrink_to_fit();
        previous_.shrink_to_fit();
    }
    as_events_.set(kept);
    return kept > 0;
}

void Notifier::deliver(Time now, Duration::rep beat) {
    if (subscriber_.sink.congested()) return;
    const proto::Reading rest{
        .subscription = id(),
        .timestamp = now.time_since_epoch(),
        .missed = static_cast<std::uint64_t>(beat - std::exchange(beat_last_sent_, beat) - 1)};
    proto::CountsText text(events_.size());
    read_counts(subscriber_.service, events_, [&](std::size_t i, Count&& count) {
        const Estimate part = count.since(std::exchange(previous_[i], count.total));
        proto::Count described = describe(*events_[i], std::move(count));
        described.interval = {part.value, part.enabled, part.running, part.scaled, part.margin};
        // A freeze can be much of an interval, and little of the whole.
        if (part.gap && std::ranges::count(described.flags, "gap") == 0) described.flags.emplace_back("gap");
        text.add(described);
    });
    subscriber_.sink.notify("reading", std::move(text).finish(rest));
}

}  // namespace perfcore::daemon
