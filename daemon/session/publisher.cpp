#include "daemon/session/publisher.hpp"

namespace perfcore::daemon {

Publisher::Publisher(Subscriber& subscriber, std::int64_t number, const OpenEvents& events, Duration interval)
    : Subscription(subscriber, number, events, interval),
      as_page_(subscriber.service.accounts().charge_page(subscriber.peer, subscriber.account)),
      memory_(SealedMemory::make("perfcored-page", proto::PageView::bytes_for(size()))),
      page_(memory_.mapping.data()),
      counts_(size()) {
    page_.begin(size());
}

bool Publisher::drop(const Subscribed& place) {
    counts_[place.index].state = proto::State::error;
    counts_[place.index].closed = true;
    return Subscription::drop(place);
}

// It publishes before it answers, so that no reader ever finds the page empty.
Steps<> Publisher::begin() {
    Enclosure enclosure{.subscription = number(),
                        .file = std::move(memory_.file),
                        .lifeline = lifeline(),
                        .as_descriptor = subscriber_.service.accounts().charge_descriptors(
                            subscriber_.peer, subscriber_.account, 1)};
    co_await publish();
    subscriber_.sink.enclose(std::move(enclosure));
    co_return {};
}

Steps<> Publisher::publish() {
    const auto keep = [this](const Subscribed& place, Count&& count) {
        counts_[place.index] = describe_for_page(*place.event, count);
    };
    co_await read_each(keep);
    page_.publish(counts_, on_manual_clock() ? Duration::zero() : due().time_since_epoch());
    co_return {};
}

}  // namespace perfcore::daemon
