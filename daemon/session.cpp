#include "daemon/session.hpp"

#include "core/base/error.hpp"
#include "daemon/subscription.hpp"

namespace perfcore::daemon {
namespace {

constexpr std::size_t most_counts_at_once = 65'536;

proto::State state_of(Count::State state) {
    switch (state) {
        case Count::State::off: return proto::State::off;
        case Count::State::inactive: return proto::State::inactive;
        case Count::State::active: return proto::State::active;
        case Count::State::error: break;
    }
    return proto::State::error;
}

}  // namespace

/// An event behind a handle, and the exact count of the samples that its client has not been sent.
class Session::OpenEvent final : public SampleSink {
public:
    OpenEvent(Session& session, std::int64_t number) : session_(session), number_(number) {}

    proto::Handle handle() const { return static_cast<proto::Handle>(number_); }

    void sample(const Sample& sample) override {
        // The sample that ends a refresh is the client's cue to give another, so it is never dropped.
        if (!sample.last && session_.outlet_.congested()) {
            ++unread_;
            session_.with_losses_.insert(number_);
            return;
        }
        report_losses();
        // Opening a member takes a reading, which can find a sample due before that member has a handle.
        auto group = events_within(Reach::group, *event);
        std::erase_if(group, [&](const Event* member) { return !session_.handles_.contains(member); });
        session_.outlet_.notify(proto::Sample{.handle = handle(),
                                              .timestamp = sample.where.time.time_since_epoch(),
                                              .cpu = format_as(sample.where.cpu),
                                              .pid = format_as(sample.where.pid),
                                              .period = sample.period,
                                              .last = sample.last,
                                              .counts = session_.read(group).counts});
    }

    void throttled(std::uint64_t periods) override {
        throttled_ += periods;
        session_.with_losses_.insert(number_);
        if (!session_.outlet_.congested()) report_losses();
    }

    void report_losses() {
        session_.with_losses_.erase(number_);
        if (unread_ > 0)
            session_.outlet_.notify(proto::Lost{handle(), std::exchange(unread_, 0), "slow_reader"});
        if (throttled_ > 0)
            session_.outlet_.notify(proto::Lost{handle(), std::exchange(throttled_, 0), "throttled"});
    }

    Event* event = nullptr;

private:
    Session& session_;
    std::int64_t number_;
    std::uint64_t unread_ = 0;
    std::uint64_t throttled_ = 0;
};

Session::Session(Service& service, Outlet& outlet, proto::Peer peer)
    : service_(service), outlet_(outlet), peer_(peer) {}

Session::~Session() {
    std::vector<Event*> all;
    for (const auto& [handle, open] : open_) all.push_back(open->event);
    service_.core().close_all(all);
}

proto::Handle Session::open(ManagedPmu& pmu, const EventAttr& attr, Event* leader, std::string name) {
    auto open = std::make_unique<OpenEvent>(*this, last_handle_ + 1);
    open->event =
        &service_.core().open(pmu, attr, leader, {std::move(name), Pid{peer_.pid}, peer_.uid}, open.get());
    const proto::Handle handle = handles_[open->event] = open->handle();
    open_.emplace(++last_handle_, std::move(open));
    return handle;
}

void Session::close(std::int64_t handle) {
    Event& closing = event(handle);
    std::erase_if(subscriptions_, [&](const auto& entry) { return !entry.second->drop(closing); });
    const auto listing = handles_.find(&closing);  // its last samples need it
    service_.core().close(closing);
    handles_.erase(listing);
    open_.at(handle)->report_losses();
    open_.erase(handle);
}

Event& Session::event(std::int64_t handle) const {
    const auto found = open_.find(handle);
    if (found == open_.end())
        throw Refusal(EBADF, "Handle {} is not open on this connection; use one that open returned here.",
                      handle);
    return *found->second->event;
}

std::vector<Event*> Session::events(std::span<const std::int64_t> handles, Reach reach) const {
    std::vector<Event*> all;
    for (const std::int64_t handle : handles) {
        for (Event* each : events_within(reach, event(handle))) all.push_back(each);
        if (all.size() > most_counts_at_once) {
            throw Refusal(E2BIG, "One request can cover at most {} events; split it.", most_counts_at_once);
        }
    }
    return all;
}

proto::Counts Session::read(std::span<Event* const> events) const {
    const std::vector<Count> counts = service_.core().read(events);
    proto::Counts result{.timestamp = service_.clock().now().time_since_epoch()};
    for (std::size_t i = 0; i < events.size(); ++i) result.counts.push_back(describe(*events[i], counts[i]));
    return result;
}

proto::Count Session::describe(const Event& event, const Count& count) const {
    const Estimate estimate = count.since_reset();
    proto::Count described{.handle = handles_.at(&event),
                           .state = state_of(count.state),
                           .value = estimate.value,
                           .time_enabled = count.total_so_far.enabled,
                           .time_running = count.total.running,
                           .scaled = estimate.scaled,
                           .margin = estimate.margin,
                           .reason = count.reason};
    if (count.stale) described.flags.emplace_back("stale");
    if (count.late_poll()) described.flags.emplace_back("late_poll");
    if (count.gap()) described.flags.emplace_back("gap");
    return described;
}

proto::SubscriptionId Session::subscribe(std::vector<Event*> events, Duration interval) {
    if (events.empty()) throw Refusal(EINVAL, "A subscription needs at least one handle.");
    const auto id = static_cast<proto::SubscriptionId>(++last_subscription_);
    subscriptions_.emplace(last_subscription_,
                           std::make_unique<Subscription>(*this, outlet_, id, std::move(events), interval));
    return id;
}

void Session::unsubscribe(std::int64_t subscription) {
    if (subscriptions_.erase(subscription) == 0) {
        throw Refusal(
            EBADF, "There is no subscription {} on this connection; it ends by itself with its last handle.",
            subscription);
    }
}

void Session::report_losses() {
    while (!with_losses_.empty() && !outlet_.congested()) open_.at(*with_losses_.begin())->report_losses();
}

}  // namespace perfcore::daemon
