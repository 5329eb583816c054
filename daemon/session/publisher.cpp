#include "daemon/session/publisher.hpp"

#include <algorithm>

namespace perfcore::daemon {

Publisher::Publisher(Subscriber& subscriber, std::int64_t number, OpenEvents events, Duration interval)
    : Subscription(subscriber, number, std::move(events), interval),
      as_page_(subscriber.service.accounts().charge_page(subscriber.peer, subscriber.account)),
      memory_(SealedMemory::make("perfcored-page", proto::PageView::bytes_for(events_.size()))),
      page_(memory_.mapping.data()),
      counts_(events_.size()) {
    Enclosure enclosure{.subscription = number,
                        .page = std::move(memory_.file),
                        .lifeline = lifeline(),
                        .as_descriptor = subscriber.service.accounts().charge_descriptors(
                            subscriber.peer, subscriber.account, 1)};
    page_.begin(events_.size());
    publish();
    subscriber_.sink.enclose(std::move(enclosure));
}

bool Publisher::drop(const OpenEvent& event) {
    if (std::erase(events_, &event) == 0) return true;
    for (proto::PageCount& count : counts_) {
        if (count.handle != event.handle()) continue;
        count.state = proto::State::error;
        count.closed = true;
    }
    return !events_.empty();
}

void Publisher::publish() {
    auto next = counts_.begin();
    read_counts(subscriber_.service, events_, [&](std::size_t i, Count&& count) {
        next = std::ranges::find(next, counts_.end(), false, &proto::PageCount::closed);
        *next++ = describe_for_page(*events_[i], count);
    });
    page_.publish(counts_, on_manual_clock() ? Duration::zero() : due().time_since_epoch());
}

}  // namespace perfcore::daemon
