#include "daemon/session/handle_table.hpp"

#include <algorithm>
#include <set>

#include "proto/counts_text.hpp"
#include "proto/json.hpp"

namespace perfcore::daemon {
namespace {

constexpr std::size_t reads_per_step = 1024;  // No group is larger.
constexpr std::size_t closes_per_step = 128;

proto::State state_of(Count::State state) {
    switch (state) {
        case Count::State::off: return proto::State::off;
        case Count::State::inactive: return proto::State::inactive;
        case Count::State::active: return proto::State::active;
        case Count::State::error: break;
    }
    return proto::State::error;
}

void review_cgroups(Cgroups& cgroups, std::span<OpenEvent* const> events) {
    for (const Cgroup* last = nullptr; const OpenEvent* open : events) {
        const Cgroup* const cgroup = open->event != nullptr ? open->event->attr.target.cgroup.get() : nullptr;
        if (cgroup != nullptr && std::exchange(last, cgroup) != cgroup) cgroups.review(*cgroup);
    }
}

// Reads all in one operation of the core.
Time read_at_once(Core& core, std::span<OpenEvent* const> events, const UseCount& use) {
    std::vector<Event*> live;
    live.reserve(events.size());
    for (const OpenEvent* open : events) {
        if (open->event != nullptr) live.push_back(open->event);
    }
    auto next = events.begin();
    const auto use_remains = [&] {
        for (; next != events.end() && (*next)->remains; ++next) use(**next, Count((*next)->remains->last));
    };
    const Time read_at = core.read(live, [&](Count&& count) {
        use_remains();
        use(**next++, std::move(count));
    });
    use_remains();
    return read_at;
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

Steps<Time> read_counts(Service& service, const OpenEvents& events, const UseCount& use) {
    for (std::span left(events);;) {
        std::size_t size = std::min(left.size(), reads_per_step);
        const std::size_t most = std::min(left.size(), 2 * reads_per_step);
        while (size < most && left[size]->event != nullptr && !left[size]->is_leader()) ++size;
        review_cgroups(service.cgroups(), left.first(size));
        const Time read_at = read_at_once(service.core(), left.first(size), use);
        left = left.subspan(size);
        if (left.empty()) co_return read_at;
        co_await next_step();
    }
}

bool OpenEvent::has_time() {
    Service& service = table_.service_;
    return service.clock().now() >=
           std::min(table_.sampling_time_.next_turn(), service.sampling().spare_time.next_turn());
}

// The clients that sample have an eighth of the loop in equal shares, and another eighth for whoever needs
// it.
void OpenEvent::sample(const Sample& sample) {
    constexpr std::size_t parts = 8;
    Service::Sampling& all = table_.service_.sampling();
    table_.as_sampling_client_ = Charge(all.clients, 1);
    const Clock& clock = table_.service_.clock();
    const Time start = clock.now();
    table_.send_sample(*this, sample);
    if (start >= table_.sampling_time_.next_turn()) {
        table_.sampling_time_.spend(start, clock.now(), parts * all.clients);
    } else {
        all.spare_time.spend(start, clock.now(), parts);
    }
}

void HandleTable::send_sample(OpenEvent& event, const Sample& sample) {
    // The sample that ends a refresh is the client's cue to give another, so it is never dropped.
    if (!sample.last && sink_.congested()) {
        ++losses_[event.number()].unread;
        return;
    }
    report_losses_of(event.number());
    const OpenEvents group = group_of(event);
    proto::CountsText text(group.size());
    read_at_once(service_.core(), group, [&](const OpenEvent& member, Count&& count) {
        text.add(describe(member, std::move(count)));
    });
    const proto::Sample rest{.handle = event.handle(),
                             .timestamp = sample.where.time.time_since_epoch(),
                             .cpu = format_as(sample.where.cpu),
                             .pid = format_as(sample.where.pid),
                             .period = sample.period,
                             .last = sample.last};
    sink_.notify("sample", std::move(text).finish(rest));
}

void OpenEvent::throttled(std::uint64_t periods) {
    table_.losses_[number_].throttled += periods;
    if (!table_.sink_.congested()) table_.report_losses_of(number_);
}

HandleTable::~HandleTable() { Job(close_all()).finish(); }

// The newest go first, so that those which wait for a counter do not get one on their way out.
Steps<> HandleTable::close_all() {
    std::vector<std::int64_t> leaders;
    for (const auto& [handle, open] : open_) {
        if (open.is_leader()) leaders.push_back(handle);
    }
    std::ranges::sort(leaders);
    while (!leaders.empty()) {
        OpenEvents closing;
        for (; !leaders.empty() && closing.size() < closes_per_step; leaders.pop_back()) {
            if (OpenEvent& leader = find(leaders.back()); !leader.remains)
                std::ranges::copy(group_of(leader), std::back_inserter(closing));
        }
        std::vector<Event*> events;
        std::set<Ref<const Cgroup>> cgroups;
        for (const OpenEvent* open : closing)
            cgroups.insert(events.emplace_back(open->event)->attr.target.cgroup);
        service_.core().close_all(events);
        for (const auto& cgroup : cgroups) service_.cgroups().release(cgroup);
        for (const OpenEvent* open : closing) {
            grouped_.erase(open->event);
            open_.erase(open->number());
        }
        if (!leaders.empty()) co_await next_step();
    }
    co_return {};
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
    if (closing.event != nullptr) {
        const Ref<const Cgroup> cgroup = closing.event->attr.target.cgroup;
        service_.core().close(*closing.event);
        service_.cgroups().release(cgroup);
    }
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

void HandleTable::check_size(std::size_t events) {
    if (constexpr std::size_t most = 65'536; events > most)
        throw Refusal(E2BIG, "One request can cover at most {} events; split it.", most);
}

OpenEvents HandleTable::find_all(std::span<const std::int64_t> handles, Reach reach) {
    OpenEvents all;
    all.reserve(handles.size());
    for (const std::int64_t handle : handles) {
        if (reach == Reach::event) {
            all.push_back(&find(handle));
        } else {
            std::ranges::copy(group_of(find(handle)), std::back_inserter(all));
        }
        check_size(all.size());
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
                         proto::json_of(proto::Lost{static_cast<proto::Handle>(handle), samples, cause}));
    };
    report(entry.mapped().unread, "slow_reader");
    report(entry.mapped().throttled, "throttled");
}

}  // namespace perfcore::daemon
