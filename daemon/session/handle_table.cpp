#include "daemon/session/handle_table.hpp"

#include <algorithm>

#include "proto/counts_text.hpp"
#include "proto/json.hpp"

namespace perfcore::daemon {
namespace {

constexpr std::size_t most_counts_at_once = 65'536;
/// No group is larger, so timers never run within the reading that a sample takes.
constexpr std::size_t events_per_slice = 1024;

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

proto::PageCount describe_for_page(const OpenEvent& event, const Count& count) {
    const Estimate estimate = count.since_reset();
    return {.timestamp = count.read_at.time_since_epoch(),
            .handle = event.handle(),
            .state = state_of(count.state),
            .value = estimate.value,
            .time_enabled = count.enabled_so_far,
            .time_running = count.total.running,
            .scaled = estimate.scaled,
            .margin = estimate.margin,
            .stale = count.stale,
            .late_poll = estimate.wrapped,
            .gap = estimate.gap};
}

[[gnu::flatten]] proto::Count describe(const OpenEvent& event, Count&& count) {
    const proto::PageCount plain = describe_for_page(event, count);
    proto::Count described{plain.handle,       plain.state,  plain.value,  plain.time_enabled,
                           plain.time_running, plain.scaled, plain.margin, std::move(count.reason)};
    if (plain.stale) described.flags.emplace_back("stale");
    if (plain.late_poll) described.flags.emplace_back("late_poll");
    if (plain.gap) described.flags.emplace_back("gap");
    return described;
}

Time read_counts(Service& service, const OpenEvents& events,
                 const std::function<void(std::size_t, Count&&)>& use) {
    const auto ends_slice = [&](std::size_t size, const OpenEvent& next) {
        if (size < events_per_slice) return false;
        return size >= 2 * events_per_slice || next.event == nullptr || next.is_leader();
    };
    std::vector<Event*> live;
    live.reserve(std::min(events.size(), events_per_slice));
    for (std::size_t done = 0;; service.keep_time()) {
        std::size_t end = done;
        for (live.clear(); end < events.size() && !ends_slice(end - done, *events[end]); ++end) {
            if (events[end]->event != nullptr) live.push_back(events[end]->event);
        }
        const auto use_remains = [&] {
            for (; done < end && events[done]->remains; ++done) use(done, Count(events[done]->remains->last));
        };
        const Time read_at = service.core().read(live, [&](Count&& count) {
            use_remains();
            use(done++, std::move(count));
        });
        use_remains();
        if (done == events.size()) return read_at;
    }
}

void OpenEvent::sample(const Sample& sample) {
    // The sample that ends a refresh is the client's cue to give another, so it is never dropped.
    if (!sample.last && table_.sink_.congested()) {
        ++table_.losses_[number_].unread;
        return;
    }
    table_.report_losses_of(number_);
    const OpenEvents group = table_.group_of(*this);
    proto::CountsText text(group.size());
    read_counts(table_.service_, group,
                [&](std::size_t i, Count&& count) { text.add(describe(*group[i], std::move(count))); });
    const proto::Sample rest{.handle = handle(),
                             .timestamp = sample.where.time.time_since_epoch(),
                             .cpu = format_as(sample.where.cpu),
                             .pid = format_as(sample.where.pid),
                             .period = sample.period,
                             .last = sample.last};
    table_.sink_.notify("sample", std::move(text).finish(rest));
}

void OpenEvent::throttled(std::uint64_t periods) {
    table_.losses_[number_].throttled += periods;
    if (!table_.sink_.congested()) table_.report_losses_of(number_);
}

HandleTable::~HandleTable() {
    // The newest go first, so that those which wait for a counter do not get one on their way out.
    std::vector<const OpenEvent*> leaders;
    for (const auto& [handle, open] : open_) {
        if (open.is_leader()) leaders.push_back(&open);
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

proto::Handle HandleTable::add(OpenEvent* leader, const std::function<void(OpenEvent&)>& open) {
    // The entry is made at the address that it will keep, and nothing can find it until it is complete.
    auto entry = open_.extract(open_.try_emplace(last_handle_ + 1, *this, last_handle_ + 1).first);
    OpenEvent& added = entry.mapped();
    open(added);
    if (leader != nullptr) grouped_.insert({{leader->event, leader}, {added.event, &added}});
    open_.insert(std::move(entry));
    return static_cast<proto::Handle>(++last_handle_);
}

void HandleTable::close(OpenEvent& closing) {
    const std::int64_t handle = closing.number();
    if (closing.event != nullptr) service_.core().close(*closing.event);
    grouped_.erase(closing.event);
    report_losses_of(handle);
    open_.erase(handle);
}

void HandleTable::withdraw_group(OpenEvent& member, const Refusal& why) {
    const OpenEvents group = group_of(member);
    std::vector<Event*> events;
    const auto handles = std::make_shared<std::vector<std::int64_t>>();
    for (const OpenEvent* open : group) {
        events.push_back(open->event);
        handles->push_back(open->number());
    }
    std::vector<Count> counts = service_.core().read(events);
    service_.core().close_all(events);

    for (auto last = counts.begin(); OpenEvent * open : group) {
        last->state = Count::State::error;
        last->reason = fmt::format("Its group was stopped for good. {}", why.what());
        open->remains = std::make_unique<OpenEvent::Remains>(OpenEvent::Remains{std::move(*last++), handles});
        grouped_.erase(std::exchange(open->event, nullptr));
        open->claim.reset();
        open->as_event_of_pmu = {};
        open->as_descriptors = {};
    }
}

OpenEvent& HandleTable::find(std::int64_t handle) {
    const auto found = open_.find(handle);
    if (found == open_.end())
        throw Refusal(EBADF, "Handle {} is not open on this connection; use one that open returned here.",
                      handle);
    return found->second;
}

OpenEvents HandleTable::find_all(std::span<const std::int64_t> handles, Reach reach) {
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

OpenEvents HandleTable::group_of(OpenEvent& member) {
    OpenEvents group;
    if (member.remains) {
        for (const std::int64_t handle : *member.remains->group) {
            if (open_.contains(handle)) group.push_back(&find(handle));
        }
        return group;
    }
    if (!grouped_.contains(member.event)) return {&member};
    // Opening a member takes a reading, which can find a sample due before that member has a handle.
    for (const Event* each : events_within(Reach::group, *member.event)) {
        if (const auto found = grouped_.find(each); found != grouped_.end()) group.push_back(found->second);
    }
    return group;
}

void HandleTable::report_losses() {
    while (!losses_.empty() && !sink_.congested()) report_losses_of(losses_.begin()->first);
}

void HandleTable::report_losses_of(std::int64_t handle) {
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
