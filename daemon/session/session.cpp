#include "daemon/session/session.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "core/admission.hpp"
#include "core/scheduling/group.hpp"
#include "daemon/session/notifier.hpp"
#include "daemon/session/publisher.hpp"
#include "proto/counts_text.hpp"
#include "proto/json.hpp"

namespace perfcore::daemon {
namespace {

constexpr std::size_t most_counts_at_once = 65'536;
/// No group is larger, so timers never run within the reading that a sample takes.
constexpr std::size_t events_per_slice = 1024;

bool is_leader(const Event& event) { return &event.group->leader() == &event; }

}  // namespace

Session::Session(Service& service, NotificationSink& sink, Peer peer, int socket)
    : service_(service),
      sink_(sink),
      peer_(std::move(peer)),
      account_(service.accounts().of(peer_)),
      as_events_(account_->events, 0) {
    constexpr std::size_t socket_and_namespaces = 3;
    if (const auto objection = service.grants().objection(peer_)) throw Refusal(*objection);
    as_connection_ = account_->charge_connection();
    as_descriptors_ = service.accounts().charge_descriptors(peer_, *account_, socket_and_namespaces);
    if (service.tasks() != nullptr) ptrace_check_.emplace(service.tasks()->proc(), peer_, socket);
    service.attach(*this);
}

Session::~Session() {
    service_.detach(*this);
    subscriptions_.clear();
    // The newest go first, so that those which wait for a counter do not get one on their way out.
    std::vector<const OpenEvent*> leaders;
    for (const auto& [handle, open] : open_) {
        if (open.event != nullptr && is_leader(*open.event)) leaders.push_back(&open);
    }
    std::ranges::sort(leaders, {}, &OpenEvent::number);
    while (!leaders.empty()) {
        std::vector<Event*> slice;
        for (; !leaders.empty() && slice.size() < events_per_slice; leaders.pop_back()) {
            for (Event* member : events_within(Reach::group, *leaders.back()->event)) slice.push_back(member);
        }
        service_.core().close_all(slice);
        if (!leaders.empty()) service_.keep_time();
    }
}

Target Session::find_target(int pid, int cpu) {
    if (ptrace_check_ && pid > 0) pid = format_as(ptrace_check_->translate(Pid{pid}, service_.keep_time));
    return perfcore::find_target(service_.hardware().machine(), pid, cpu);
}

proto::Handle Session::open(ManagedPmu& pmu, const EventAttr& attr, Pid pid,
                            std::optional<std::int64_t> leader, std::string name) {
    const Rights needed = rights_needed(pmu.info(), attr, leader ? event(*leader).attr : attr);
    if (const auto objection = service_.grants().objection(peer_, pmu.info(), needed))
        throw Refusal(*objection);

    account_->require_room_for_event();
    // It is made where it will stay, and nothing can find it until it is complete.
    const std::int64_t handle = last_handle_ + 1;
    auto entry = open_.extract(open_.try_emplace(handle, *this, handle).first);
    OpenEvent& open = entry.mapped();
    open.as_event_of_pmu = Charge(account_->events_by_pmu[pmu.name()], 1);
    open.as_descriptors = service_.accounts().charge_descriptors(
        peer_, *account_, attr.target.task ? pmu.info().descriptors_in_task : pmu.info().descriptors_on_cpu);
    if (ptrace_check_ && attr.target.task) open.claim = claim(*attr.target.task, pid);

    open.event = &service_.core().open(pmu, attr, leader ? &event(*leader) : nullptr,
                                       {std::move(name), Pid{peer_.pid}, peer_.uid}, &open);
    open_.insert(std::move(entry));
    as_events_.set(open_.size());
    last_handle_ = handle;
    return open.handle();
}

void Session::close(std::int64_t handle) {
    OpenEvent& closing = find(handle);
    review_task(closing);
    std::erase_if(subscriptions_, [&](const auto& entry) { return !entry.second->drop(closing); });
    if (closing.event != nullptr) service_.core().close(*closing.event);
    report_losses_of(handle);
    open_.erase(handle);
    as_events_.set(open_.size());
}

OpenEvent& Session::find(std::int64_t handle) const {
    const auto found = open_.find(handle);
    if (found == open_.end())
        throw Refusal(EBADF, "Handle {} is not open on this connection; use one that open returned here.",
                      handle);
    return found->second;
}

Event& Session::event(std::int64_t handle) const {
    const OpenEvent& open = find(handle);
    if (open.remains) throw Refusal(EACCES, "{}", open.remains->last.reason);
    return *open.event;
}

Event& Session::event_to_regroup(std::int64_t handle) {
    review_task(find(handle));
    return event(handle);
}

void Session::disable(std::int64_t handle, Reach reach) {
    const OpenEvent& open = find(handle);
    const bool others_go_on = open.event != nullptr && reach == Reach::event && !is_leader(*open.event);
    if (others_go_on) review_task(open);
    if (open.event != nullptr) service_.core().disable(*open.event, reach);
}

OpenEvents Session::group_of(const OpenEvent& member) const {
    OpenEvents group;
    if (member.remains) {
        for (const std::int64_t handle : *member.remains->group) {
            if (open_.contains(handle)) group.push_back(&find(handle));
        }
        return group;
    }
    // Opening a member takes a reading, which can find a sample due before that member has a handle.
    for (const auto& each : member.event->group->members) {
        if (auto* const open = static_cast<OpenEvent*>(each->sink); open->event != nullptr)
            group.push_back(open);
    }
    return group;
}

OpenEvents Session::events(std::span<const std::int64_t> handles, Reach reach) const {
    OpenEvents all;
    all.reserve(std::min(handles.size(), most_counts_at_once));
    for (std::size_t i = 0; i < handles.size(); ++i) {
        if (reach == Reach::event) {
            all.push_back(&find(handles[i]));
        } else {
            for (OpenEvent* member : group_of(find(handles[i]))) all.push_back(member);
        }
        if (all.size() > most_counts_at_once) {
            throw Refusal(E2BIG, "One request can cover at most {} events; split it.", most_counts_at_once);
        }
        if ((i + 1) % events_per_slice == 0) service_.keep_time();
    }
    return all;
}

Time Session::count(const OpenEvents& events, const std::function<void(std::size_t, Count&&)>& use) const {
    const auto ends_slice = [&](std::size_t size, const OpenEvent& next) {
        if (size < events_per_slice) return false;
        return size >= 2 * events_per_slice || next.event == nullptr || is_leader(*next.event);
    };
    std::vector<Event*> live;
    live.reserve(std::min(events.size(), events_per_slice));
    for (std::size_t done = 0;; service_.keep_time()) {
        std::size_t end = done;
        for (live.clear(); end < events.size() && !ends_slice(end - done, *events[end]); ++end) {
            if (events[end]->event != nullptr) live.push_back(events[end]->event);
        }
        const auto use_remains = [&] {
            for (; done < end && events[done]->remains; ++done) use(done, Count(events[done]->remains->last));
        };
        const Time read_at = service_.core().read(live, [&](Count&& count) {
            use_remains();
            use(done++, std::move(count));
        });
        use_remains();
        if (done == events.size()) return read_at;
    }
}

std::string Session::read(const OpenEvents& events) const {
    proto::CountsText text(events.size());
    const Time read_at = count(
        events, [&](std::size_t i, Count&& count) { text.add(describe(*events[i], std::move(count))); });
    return std::move(text).finish(proto::Counts{.timestamp = read_at.time_since_epoch()});
}

proto::SubscriptionId Session::subscribe(OpenEvents events, Duration interval) {
    return keep(std::make_unique<Notifier>(*this, last_subscription_ + 1, std::move(events), interval));
}

proto::SubscriptionId Session::publish(OpenEvents events, Duration interval) {
    return keep(std::make_unique<Publisher>(*this, last_subscription_ + 1, std::move(events), interval));
}

proto::SubscriptionId Session::keep(std::unique_ptr<Subscription> subscription) {
    subscriptions_.emplace(++last_subscription_, std::move(subscription));
    return static_cast<proto::SubscriptionId>(last_subscription_);
}

void Session::unsubscribe(std::int64_t subscription) {
    if (subscriptions_.erase(subscription) == 0) {
        throw Refusal(
            EBADF, "There is no subscription {} on this connection; it ends by itself with its last handle.",
            subscription);
    }
}

bool Session::push_due_reading() {
    if (due_subscriptions_.empty()) return false;
    subscriptions_.at(due_subscriptions_.extract(due_subscriptions_.begin()).value().second)->push();
    return true;
}

void Session::report_losses() {
    while (!losses_.empty() && !sink_.congested()) report_losses_of(losses_.begin()->first);
}

void Session::report_losses_of(std::int64_t handle) {
    const auto entry = losses_.extract(handle);
    if (!entry) return;
    const auto report = [&](std::uint64_t samples, const char* cause) {
        if (samples > 0)
            sink_.notify("lost",
                         proto::text_of(proto::Lost{static_cast<proto::Handle>(handle), samples, cause}));
    };
    report(entry.mapped().unread, "slow_reader");
    report(entry.mapped().throttled, "throttled");
}

}  // namespace perfcore::daemon
