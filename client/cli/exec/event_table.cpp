#include "client/cli/exec/event_table.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/process.hpp"
#include "client/cli/common/interrupts.hpp"
#include "client/cli/counting/flags.hpp"
#include "client/cli/counting/start.hpp"
#include "client/cli/exec/direct.hpp"

namespace perfcore::cli::exec {

EventTable::EventTable(client::Client daemon, Offer offer, Notes& notes, int signals)
    : offer_(std::move(offer)),
      notes_(notes),
      signals_(signals),
      hang_ups_(checked(epoll_create1(EPOLL_CLOEXEC), "watch the command's events")),
      daemon_(std::move(daemon)) {}

EventTable::Result EventTable::serve(const preload::Request& request, int caller, FileDescriptor passed) {
    using Call = preload::Request::Call;
    release_closed();  // perf closes and reopens at once, and the old events must not compete with the new.
    if (request.call == Call::open_direct) {
        auto [error, descriptor] = open_direct(daemon_, offer_, notes_, request.open, caller, passed);
        return {.error = error, .descriptor = std::move(descriptor)};
    }
    const auto found = std::ranges::find(entries_, request.event, &Entry::pipe_id);
    Entry* entry = found != entries_.end() ? &*found : nullptr;
    if (entry == nullptr && (request.event || request.call != Call::open)) return {preload::not_an_event};

    const auto refuse = [&](const auto& refusal) {
        notes_.say("{}", refusal.what());
        return Result{refusal.code()};
    };
    try {
        if (request.call == Call::open) return open(request.open, entry, caller, std::move(passed));
        Result result =
            request.call == Call::read ? read(*entry) : control(*entry, request.command, request.argument);
        if (std::span(result.words).size_bytes() > request.room) return {ENOSPC};
        return result;
    } catch (const Refusal& refusal) {
        return refuse(refusal);
    } catch (const client::Error& refusal) {
        return refuse(refusal);
    }
}

void EventTable::release_closed() {
    for (epoll_event closed{}; epoll_wait(hang_ups_.get(), &closed, 1, 0) == 1;) {
        const std::uint64_t id = closed.data.u64;
        for (Entry& entry : entries_) {
            if (entry.group == id) entry.group = entry.id;
            // The opener may not have closed its copy of our end yet.
            if (entry.id == id) epoll_ctl(hang_ups_.get(), EPOLL_CTL_DEL, entry.pipe.get(), nullptr);
        }
        entries_.remove_if([&](const Entry& entry) { return entry.id == id; });
    }
}

const OfferedPmu& EventTable::pmu_of(const perf_event_attr& attr, int cpu) const {
    const std::uint32_t type = preload::pmu_type_of(attr);
    if (const OfferedPmu* found = find_pmu(offer_, type, cpu)) return *found;
    if (type >= preload::first_type)
        throw Refusal(ENOENT, "No PMU has the type {}; read types from $SYSFS_PATH.", type);
    throw Refusal(EINVAL, "An event of the kernel's cannot join a group of the daemon's; ungroup them.");
}

std::optional<int> EventTable::daemon_cpu(const OfferedPmu& offered, int asked, const std::string& event) {
    const proto::Pmu& pmu = offered.pmu;
    if (const auto own = std::ranges::find(offered.cpus, asked); own != offered.cpus.end())
        return pmu.cpus[static_cast<std::size_t>(own - offered.cpus.begin())];
    if (!pmu.uncore) return asked;

    const proto::Match match = daemon_.resolve(event).at(0);
    for (std::size_t instance = 0; instance < match.cpus.size(); ++instance) {
        if (std::ranges::count(match.serves.at(instance), asked) == 0) continue;
        // A lone block may have moved since the offer, and a repeat is known by its CPU.
        return pmu.cpus.size() == 1 ? pmu.cpus.front() : match.cpus[instance];
    }
    return std::nullopt;
}

// A borrowed CPU is two emulated ones at once, and an open does not say which of them -C meant.
void EventTable::warn_if_borrowed(const OfferedPmu& offered, int asked) {
    if (std::ranges::count(offered.cpus, asked) > 0) return;
    for (const OfferedPmu& other : offer_) {
        for (std::size_t i = 0; other.pmu.uncore && i < other.cpus.size(); ++i) {
            if (other.cpus[i] != asked || other.pmu.cpus[i] == asked) continue;
            notes_.say(
                "CPU {} also stands for the emulated CPU {} here, so a sum over PMUs can include the "
                "sockets of both. Use -a, or 'perfcore stat -C'.",
                asked, other.pmu.cpus[i]);
        }
    }
}

// perf starts its command as soon as the opens return.
void EventTable::await_start_at_exec(const Entry& leader, const std::string& pmu) {
    if (!leader.request.enable_on_exec || interrupted_) return;
    const auto pause = [&](std::chrono::milliseconds time) {
        std::array signals{pollfd{signals_, POLLIN}};
        wait_for_any(signals, static_cast<int>(time.count()));
        interrupted_ = signals[0].revents != 0;
        return !interrupted_;
    };
    if (await_start(daemon_, {*leader.event}, {pmu}, pause).empty()) return;
    notes_.say("The write limit does not let {} start yet, so it may miss the command's beginning.",
               leader.request.event);
}

bool EventTable::repeats_another(const Entry& entry) const {
    return std::ranges::any_of(entries_, [&](const Entry& other) {
        return other.event && other.opener == entry.opener && other.asked_cpu != entry.asked_cpu &&
               other.request.cpu == entry.request.cpu && other.request.event == entry.request.event;
    });
}

EventTable::Result EventTable::open(const preload::Open& open, const Entry* leader, int caller,
                                    FileDescriptor pipe) {
    const perf_event_attr attr = attr_of(open);
    const OfferedPmu& offered = pmu_of(attr, open.cpu);
    const proto::Pmu& pmu = offered.pmu;
    Entry entry{.opener = caller,
                .asked_cpu = open.cpu,
                .read_format = attr.read_format,
                .request = request_for(open, pmu, caller),
                .id = ++last_id_};

    // perf's first try always has this flag, and only EINVAL makes it try without. That is worth no note.
    if ((pmu.uncore || pmu.name == "msr") && attr.exclude_guest) return {EINVAL};
    if (!pipe) throw Refusal(ENFILE, "perfcore has no descriptor for another event; raise 'ulimit -Hn'.");
    if (open.group_fd != -1 && leader == nullptr)
        throw Refusal(EINVAL, "An event of {} cannot join a group of the kernel's; ungroup them.", pmu.name);
    if (leader != nullptr && (leader->group != leader->id || leader->asked_cpu != open.cpu))
        throw Refusal(EINVAL, "An event of {} can only join a group's leader, on the same CPU.", pmu.name);

    entry.group = leader != nullptr ? leader->group : entry.id;
    entry.request.cpu = daemon_cpu(offered, open.cpu, entry.request.event);
    if (!entry.request.cpu) {
        if (leader != nullptr && leader->event)
            throw Refusal(EINVAL, "No block of {} serves CPU {}; leave out -C.", pmu.name, open.cpu);
        notes_.say("No block of {} serves CPU {}, so it is not counted there.", pmu.name, open.cpu);
    } else if (leader != nullptr ? leader->event.has_value() : !repeats_another(entry)) {
        if (leader != nullptr) entry.request.leader = leader->event->handle();
        entry.event = daemon_.open(entry.request);
        warn_if_borrowed(offered, open.cpu);
        await_start_at_exec(leader != nullptr ? *leader : entry, pmu.name);
    } else if (repeats_another(entry)) {
        notes_.say("Several of these CPUs share one {}, so it is counted on the first of them only.",
                   pmu.name);
    } else {
        throw Refusal(EINVAL, "The leader of {} is not counted on this CPU; leave out -C.",
                      entry.request.event);
    }

    fcntl(pipe.get(), F_SETPIPE_SZ, 1);  // It carries nothing, and its size counts against the user's limit.
    epoll_event hang_up{.data = {.u64 = entry.id}};
    checked(epoll_ctl(hang_ups_.get(), EPOLL_CTL_ADD, pipe.get(), &hang_up), "watch another event");
    entry.pipe_id = preload::pipe_behind(pipe.get());
    entry.pipe = std::move(pipe);
    entries_.push_back(std::move(entry));
    return {};
}

EventTable::Result EventTable::control(Entry& entry, std::uint32_t command, std::uint64_t argument) {
    const auto scope = (argument & PERF_IOC_FLAG_GROUP) != 0 ? client::Scope::group : client::Scope::event;
    switch (command) {
        case PERF_EVENT_IOC_ID: return {.words = {entry.id}};
        case PERF_EVENT_IOC_ENABLE:
            last_disable_ = {};
            for (Entry& each : entries_) each.overstay = {};
            if (entry.event) entry.event->enable(scope);
            return {};
        case PERF_EVENT_IOC_DISABLE:
            if (entry.event) disable(entry, scope);
            return {};
        case PERF_EVENT_IOC_RESET:
            if (entry.event) entry.event->reset(scope);
            return {};
        default:
            throw Refusal(EINVAL, "{} takes only the ioctls ENABLE, DISABLE, RESET and ID, and not {:#x}.",
                          entry.request.event, command);
    }
}

// perf ends a run by disabling its events one by one, so an event that waited throughout gets a counter for
// the last instant. An estimate from that instant would be no estimate of the run, and `read` leaves it out.
void EventTable::disable(Entry& entry, client::Scope scope) {
    constexpr Duration longest_gap_in_series = std::chrono::milliseconds{100};
    if (const Time now = Time::clock::now(); now - last_disable_ > longest_gap_in_series)
        first_disable_ = now;
    entry.event->disable(scope);
    last_disable_ = Time::clock::now();
    for (Entry& member : entries_) {
        if (&member == &entry || member.group == entry.id) member.overstay = last_disable_ - first_disable_;
    }
}

EventTable::Result EventTable::read(const Entry& entry) {
    const bool whole_group = (entry.read_format & PERF_FORMAT_GROUP) != 0;
    std::vector<Entry*> members;
    for (Entry& each : entries_) {
        if (whole_group ? each.group == entry.group : each.id == entry.id) members.push_back(&each);
    }

    std::vector<proto::Count> counts(members.size());  // Without an event, it never ran.
    if (entry.event) {
        client::Events events;
        for (const Entry* member : members) events.emplace_back(*member->event);
        counts = daemon_.read(events).counts;
    }

    std::vector<Shown> shown;
    for (Entry* member : members) {
        proto::Count& count = counts.at(shown.size());
        if (!member->has_run && count.time_running <= member->overstay &&
            count.time_running < count.time_enabled / 2) {
            count.value = 0;
            count.time_running = {};
        }
        member->has_run = count.time_running.count() > 0;
        explain(*member, count);
        // The time that a stale count lacks is held back with it, or the next interval would run for longer
        // than it was enabled.
        if (!is_stale(count)) member->waited = count.time_enabled - count.time_running;
        shown.push_back({member->id, count.value, count.time_running + member->waited, count.time_running});
    }
    if (std::ranges::count(counts, proto::State::error, &proto::Count::state) > 0) return {};  // end of file
    return {.words = lay_out(entry.read_format, shown)};
}

// read(2) has no place for a reason or a flag.
void EventTable::explain(const Entry& entry, const proto::Count& count) {
    const std::string& name = entry.request.event;
    if (count.state == proto::State::error) {
        notes_.say("{} is not counted, and any sum that includes it is too low. {}", name, count.reason);
    } else if (count.time_running.count() == 0 && count.time_enabled.count() > 0 && !is_stale(count)) {
        // perf disables an event before its last read, and the reason goes with the waiting.
        notes_.say("{} has not run. {}", name,
                   count.reason.empty() ? "It got no counter; see who has them in 'perfcore status'."
                                        : count.reason);
    }
    for (const std::string& flag : count.flags)
        notes_.say("The count of {} may be wrong: {} ({}).", name, cause_of(flag), flag);
}

}  // namespace perfcore::cli::exec
