#include "backends/host/kernel_group.hpp"

#include <algorithm>
#include <ranges>

#include <linux/perf_event.h>

#include "base/error.hpp"

namespace perfcore::host {
namespace {

using Member = KernelGroup::Member;

auto siblings_in(std::list<Member>& members) { return members | std::views::drop(1); }

const OpenRequest& request_of(const Member& member) { return member.event->spec().request; }

void take_reading(Member& member, std::uint64_t count, Reading::Times kernels) {
    Reading::Times& times = *member.latest.times;
    member.latest.raw = count + member.raw_offset;
    times.enabled = std::max(times.enabled, kernels.enabled + member.offset.enabled);
    times.running = std::max(times.running, kernels.running + member.offset.running);
}

}  // namespace

void HostEvent::leave_group() {
    if (&member_ != &group_->leader()) group_->disband();
}

void HostEvent::release() {
    unsigned& holds = member_.old_holds > 0 ? member_.old_holds : member_.holds;
    if (holds > 0) --holds;
}

// Membership

std::unique_ptr<HostEvent> KernelGroup::lead(System system, SharedDescriptors& shared, EventSpec spec) {
    const bool enable_on_exec = std::exchange(spec.request.enable_on_exec, false);  // until it is started
    if (enable_on_exec && !(spec.task && spec.request.disabled)) {
        throw Refusal(EINVAL,
                      "enable_on_exec waits for a task's exec; give a pid and open the event disabled.");
    }
    spec.request.disabled = true;
    // A group read fails with ECHILD while any child's copy of the group differs from it.
    spec.request.read_group = !spec.request.inherit;
    if (!spec.task) {
        const auto group = std::make_shared<KernelGroup>(system, nullptr);
        auto event = group->open_on_cpu(shared, spec);
        if (spec.request.cgroup >= 0) group->time_by_cgroup(shared, spec);
        return group->adopt(std::move(event));
    }

    // A task that has not run since a timeline began has not exited either, so it still has its pid.
    using enum KernelEvent::TaskCheck;
    const std::pair key(*spec.task, spec.request.inherit);
    auto timeline = enable_on_exec ? nullptr : shared.timelines.find(key);
    auto event =
        std::make_unique<KernelEvent>(system, spec, nullptr, timeline ? by_caller : before_and_after);
    if (!timeline || !timeline->is_unused()) {
        timeline = std::make_shared<HostTimeline>(system, *spec.task, spec.request.inherit, enable_on_exec);
        if (!enable_on_exec) shared.timelines.add(key, timeline);
    }
    const auto group = std::make_shared<KernelGroup>(system, timeline);
    timeline->follow(group);
    return group->adopt(std::move(event));
}

std::unique_ptr<KernelEvent> KernelGroup::open_on_cpu(SharedDescriptors& shared, const EventSpec& spec) {
    if (spec.may_pool && ReadPools::can_hold(spec.request)) {
        pools_ = shared.pools_by_cpu.find(spec.request.cpu);
        if (!pools_) pools_ = shared.pools_by_cpu.add(spec.request.cpu, std::make_shared<ReadPools>());
        try {
            if (pool_ = pools_->choose(system_, spec.request.cpu); pool_) return pool_->open(spec);
        } catch (const Refusal&) {
            pool_.reset();  // It takes fewer descriptors alone, and a refusal then has the right advice.
        }
    }
    return std::make_unique<KernelEvent>(system_, spec, nullptr);
}

void KernelGroup::time_by_cgroup(SharedDescriptors& shared, const EventSpec& spec) {
    const int cpu = spec.request.cpu;
    cgroups_ = shared.cgroups_by_cpu.find(cpu);
    if (!cgroups_ || !cgroups_->witness.is_whole())
        cgroups_ = shared.cgroups_by_cpu.add(cpu, std::make_shared<CgroupsOnCpu>(system_, cpu));
    timeline_ = cgroups_->timelines.find(spec.cgroup_id);
    if (!timeline_)
        timeline_ = cgroups_->timelines.add(
            spec.cgroup_id, std::make_shared<HostTimeline>(system_, spec.request.cgroup, cpu));
}

/// What falls between the two descriptors is neither counted nor timed, as at any restart of a group.
void KernelGroup::leave_pool() {
    Member& member = leader();
    auto alone = std::make_unique<KernelEvent>(system_, member.event->spec(), nullptr);
    member.latest = pool_->read(*member.event, std::nullopt);
    if (member.enabled) alone->set_enabled(true);
    member.raw_offset = member.latest.raw;
    member.offset = *member.latest.times;
    member.event = std::move(alone);
    pool_.reset();
    pools_.reset();
}

std::unique_ptr<HostEvent> KernelGroup::join(HostEvent& leader, EventSpec spec) {
    if (const auto old = leader.group_; old->disbanded_ && &leader.member_ != &old->leader()) {
        if (old->leader().held()) {
            throw Refusal(EBUSY,
                          "This leader's former group is waiting for the write limit to let it stop; try "
                          "again in a moment.");
        }
        old->promote_siblings();
    }
    if (leader.group_->disbanded_ || &leader.member_ != &leader.group_->leader()) {
        throw Refusal(EINVAL,
                      "That event does not lead a group; name the first event of its group as leader.");
    }
    return leader.group_->add_sibling(std::move(spec));
}

std::unique_ptr<HostEvent> KernelGroup::adopt(std::unique_ptr<KernelEvent> event) {
    const bool enabled = !event->spec().request.disabled;
    Member& member = members_.emplace_back(Member{{.enabled = enabled}, std::move(event)});
    auto owner = std::make_unique<HostEvent>(shared_from_this(), member);
    member.owner = owner.get();
    fetched_in_.reset();
    return owner;
}

std::unique_ptr<HostEvent> KernelGroup::add_sibling(EventSpec spec) {
    OpenRequest& request = spec.request;
    if (pool_) leave_pool();
    if (std::exchange(request.enable_on_exec, false)) {
        if (!timeline_ || !timeline_->enable_on_exec()) {
            throw Refusal(EINVAL, "enable_on_exec belongs to a whole group; set it on the leader.");
        }
        request.disabled = false;  // so it begins with its leader
    }
    // The kernel checks only enabled members against the PMU's size, so it is enabled wherever a stopped
    // leader keeps it from counting.
    const bool was_waiting = awaits_exec();
    request.disabled = request.disabled || leader().enabled || !request_of(leader()).disabled;
    request.inherit = request_of(leader()).inherit;  // children inherit whole groups or nothing
    request.read_group = request_of(leader()).read_group;
    const bool may_move_group = request.type != PERF_TYPE_SOFTWARE && request.type != PERF_TYPE_TRACEPOINT &&
                                std::ranges::none_of(members_, [&](const Member& other) {
                                    return request_of(other).type == request.type;
                                });

    auto sibling = adopt(std::make_unique<KernelEvent>(system_, std::move(spec), leader().event.get()));
    if (was_waiting && !awaits_exec() && leader().enabled) set(members_.back(), false);
    if (may_move_group) restore_switches();
    return sibling;
}

/// Reprograms no counter: either the members concerned are software events, or the calls change nothing.
void KernelGroup::restore_switches() {
    const auto restore = [](Member& member) {
        if (member.enabled == request_of(member).disabled) member.event->set_enabled(member.enabled);
    };
    std::ranges::for_each(siblings_in(members_), restore);
    restore(leader());
}

void KernelGroup::remove(Member& member) {
    if (&member != &leader()) {
        members_.remove_if([&](const Member& other) { return &other == &member; });
        return;
    }
    // Its descriptor stays open, since closing it would set the enabled siblings free.
    member.owner = nullptr;
    member.holds = member.old_holds = 0;
    disband();
}

void KernelGroup::disband() {
    if (std::exchange(disbanded_, true)) return;
    for (Member& sibling : siblings_in(members_)) sibling.old_holds += std::exchange(sibling.holds, 0);
}

// Starting and stopping

void KernelGroup::settle() {
    if (!leader().event) return;
    const bool wanted = leader().holds > 0;
    const auto started_alone = [](const Member& sibling) { return sibling.holds > 0; };
    if (disbanded_ && !wanted && std::ranges::any_of(siblings_in(members_), started_alone)) {
        return promote_siblings();
    }

    bool gained = false;
    if (awaits_exec()) {
        if (wanted != armed_) reopen(wanted);
        gained = wanted && set_siblings();
        if (awaits_exec()) return;
    }
    if (!wanted) return set(leader(), false);

    // The leader stops first, or a new sibling would go on its counter twice for one charge.
    const auto joins = [](const Member& sibling) { return sibling.held() && !sibling.enabled; };
    gained = gained || std::ranges::any_of(siblings_in(members_), joins);
    // A leader that was ever armed may have been enabled by a later exec than the one that we saw.
    const bool may_be_running = leader().enabled || request_of(leader()).enable_on_exec;
    if (gained && may_be_running && !disbanded_) {
        leader().enabled = true;
        set(leader(), false);
    }
    set_siblings();
    set(leader(), true);
}

void KernelGroup::begin_now() {
    armed_ = false;
    settle();
}

/// Also takes note of what the exec did, if it has come.
bool KernelGroup::awaits_exec() {
    if (timeline_ && timeline_->awaits_exec()) return true;
    if (std::exchange(armed_, false)) leader().enabled = true;
    return false;
}

/// enable_on_exec is fixed at open, so changing it takes new descriptors. Nothing has been counted yet.
void KernelGroup::reopen(bool armed) {
    KernelEvents events;
    try {
        for (const Member& member : members_) {
            const bool leads = events.empty();
            EventSpec spec = member.event->spec();
            spec.request.enable_on_exec = leads && armed;
            spec.request.disabled = leads || !(armed ? member.held() : member.enabled);
            events.open(system_, std::move(spec));
        }
    } catch (const Refusal& refusal) {
        if (refusal.code() == ESRCH || !awaits_exec()) return;  // there is no exec left to prepare for
        throw;
    }
    // If the exec came meanwhile, only the old descriptors are sure to have reached all of its children.
    if (!awaits_exec()) return;
    for (auto event = events.begin(); Member & member : members_) {
        member.event.swap(*event++);
        member.enabled = !request_of(member).disabled;
    }
    armed_ = armed;
    fetched_in_.reset();
    in_step_at_.reset();
}

/// True if any was enabled.
bool KernelGroup::set_siblings() {
    bool gained = false;
    for (Member& sibling : siblings_in(members_)) {
        if (!sibling.held()) set(sibling, false);
    }
    for (Member& sibling : siblings_in(members_)) {
        gained = gained || (sibling.held() && !sibling.enabled);
        if (sibling.held()) set(sibling, true);
    }
    return gained;
}

void KernelGroup::set(Member& member, bool enabled) {
    if (member.enabled == enabled) return;
    fetched_in_.reset();
    in_step_at_.reset();
    member.event->set_enabled(enabled);
    member.enabled = enabled;
    if (pool_) pool_->note_switch(*member.event, enabled);
}

/// Closes the leader, which makes each sibling a group of its own with the children that it has inherited.
void KernelGroup::promote_siblings() {
    if (system_.kernel.is_shared) {
        throw Refusal(
            EBUSY,
            "Its leader has been closed, and a perfcored that failed to take over still holds it; end "
            "that process, and enable the event again.");
    }
    awaits_exec();
    for (Member& member : members_) set(member, false);
    if (request_of(leader()).read_group) fetch(leader());
    leader().event.reset();
    armed_ = false;

    std::vector<std::shared_ptr<KernelGroup>> singles;
    while (members_.size() > 1) {
        const auto& single = singles.emplace_back(std::make_shared<KernelGroup>(system_, timeline_));
        single->members_.splice(single->members_.end(), members_, std::next(members_.begin()));
        single->leader().owner->group_ = single;
        single->cgroups_ = cgroups_;
        if (timeline_) timeline_->follow(single);
    }
    for (const auto& single : singles) {
        Member& orphan = single->leader();
        if (request_of(orphan).read_group) {
            const Reading::Times so_far = std::exchange(*orphan.latest.times, {});
            orphan.offset = {};
            single->fetch(orphan);
            const Reading::Times own = std::exchange(*orphan.latest.times, so_far);
            orphan.offset = {so_far.enabled - own.enabled, so_far.running - own.running};
        }
        single->settle();
    }
}

// Reading

Reading KernelGroup::read(Member& member, OperationId operation) {
    if (!member.event) return member.latest;
    if (pool_) return pool_->read(*member.event, operation);
    const bool whole = request_of(member).read_group;
    if (!whole || fetched_in_ != operation) {
        Member& source = whole ? leader() : member;
        const bool watched = &source == &leader() && may_lose_time() && (source.enabled || armed_);
        if (!(watched ? fetch_beside_timeline() : fetch(source))) throw no_counter_for(source.event->spec());
        fetched_in_ = operation;
        member.latest.dropped = cgroups_ && !cgroups_->witness.is_whole();
    }
    if (cgroups_) drop_false_time(member, operation);
    return member.latest;
}

/// Once an earlier event has been closed while its cgroup ran, Linux can add to the time_enabled of that
/// cgroup's events while it is away. That would look like multiplexing, and the count would be scaled up.
void KernelGroup::drop_false_time(Member& member, OperationId operation) {
    Reading::Times& times = *member.latest.times;
    Duration possible = times.running - member.checked.running;
    if (any_member(&EventSpec::has_counters)) {
        const Duration now = timeline_->elapsed_in(operation);
        possible = std::max(possible, now - std::exchange(member.cgroup_time, now));
    }
    const Duration excess = std::max(Duration::zero(), times.enabled - member.checked.enabled - possible);
    times.enabled -= excess;
    member.offset.enabled -= excess;
    member.checked = times;
}

bool KernelGroup::any_member(bool EventSpec::* property) const {
    return std::ranges::any_of(members_, [&](const Member& each) { return each.event->spec().*property; });
}

bool KernelGroup::may_lose_time() const {
    const OpenRequest& request = request_of(members_.front());
    const bool may_wait = any_member(&EventSpec::has_counters) || any_member(&EventSpec::confined);
    return request.pid > 0 && (request.pinned || (request.inherit && may_wait));
}

/// The group's time can fall behind the timeline's in two ways. A child's copy of a pinned group that lost
/// its counters just stands still, since a read shows the error state only for the living task's own. And a
/// child that exits while its copy waits takes that wait with it, which would hide how much was missed.
bool KernelGroup::fetch_beside_timeline() {
    const Duration timeline_before = timeline_->elapsed();
    if (!fetch(leader())) return false;
    const Duration enabled = leader().latest.times->enabled;
    if (!in_step_at_) {
        in_step_at_ = {.timeline = timeline_->elapsed(), .enabled = enabled};
        return true;
    }
    // Before Linux 6.2 a task had one clock for hardware events and another for software ones, and the two
    // drift apart at each switch.
    const Duration passed = timeline_before - in_step_at_->timeline;
    const Duration drift = system_.kernel.version() < KernelVersion{6, 2} ? passed / 2 : Duration::zero();
    const Duration behind = passed - (enabled - in_step_at_->enabled);
    if (behind <= drift + std::chrono::milliseconds{1}) return true;
    if (request_of(leader()).pinned && !any_member(&EventSpec::confined)) return false;
    for (Member& member : members_) {
        if (!member.enabled && &member != &leader()) continue;
        member.offset.enabled += behind;
        member.latest.times->enabled += behind;
    }
    return true;
}

/// Reads `member`, or the whole group that it leads. False if it is in the kernel's error state.
bool KernelGroup::fetch(Member& member) {
    const bool whole = request_of(member).read_group;
    GroupBuffer buffer(GroupReading::words_for(whole ? members_.size() : 0));
    const GroupReading reading{member.event->read_group(buffer)};
    if (reading.words.empty()) return false;
    const Reading::Times times{reading.enabled(), reading.running()};
    if (!whole) {
        take_reading(member, reading.words[0], times);
        return true;
    }
    return std::ranges::all_of(members_, [&](Member& each) {
        const auto count = reading.count_of(*each.event);
        if (count) take_reading(each, *count, times);
        return count.has_value();
    });
}

}  // namespace perfcore::host
