#include "daemon/takeover/state.hpp"

#include <filesystem>

#include "proto/decoding.hpp"
#include "proto/json.hpp"

// These keys, and the numbers of the enums among them, are the format. A member that is renamed must keep its
// key, and a new one must be sparse, with a default that is right for a state which lacks it.
namespace perfcore::proto {

// clang-format off
PERFCORE_MESSAGE(TaskId, PERFCORE_ALWAYS(pid, birth))
PERFCORE_MESSAGE(Writes, PERFCORE_ALWAYS(count))
PERFCORE_MESSAGE(EventCode, PERFCORE_ALWAYS(config) PERFCORE_SPARSE(numbering))
PERFCORE_MESSAGE(Exclude, PERFCORE_SPARSE(user, kernel, hv, idle, host, guest))
PERFCORE_MESSAGE(EventAttr,
    PERFCORE_ALWAYS(code)
    PERFCORE_SPARSE(exclude, sample_period, disabled, pinned, exclusive, inherit, enable_on_exec))
PERFCORE_MESSAGE(CounterShape,
    PERFCORE_ALWAYS(bits, divisor, multiplier) PERFCORE_SPARSE(intrusive, batched, peak_per_second))
PERFCORE_MESSAGE(perfcore::Reading::Times, PERFCORE_SPARSE(enabled, running))
PERFCORE_MESSAGE(perfcore::Reading, PERFCORE_SPARSE(raw, times, paused, gaps, dropped))
PERFCORE_MESSAGE(Totals,
    PERFCORE_SPARSE(raw, enabled, running, frozen, handed_over, scatter, squared_waits, missed_nearby, steps,
                    hidden_waits, wraps, gaps))
PERFCORE_MESSAGE(perfcore::Count,
    PERFCORE_ALWAYS(read_at, state, reason, stale, total, enabled_so_far, total_at_reset, shape))

PERFCORE_MESSAGE(perfcore::WriteLimit, PERFCORE_ALWAYS(writes, per))
PERFCORE_MESSAGE(perfcore::Policy, PERFCORE_ALWAYS(mux, mux_interval, write_limits, counters, share, budget))
PERFCORE_MESSAGE(perfcore::PmuStats, PERFCORE_SPARSE(adds, dels, reads, rotations, deferred))
PERFCORE_MESSAGE(WriteHistory::Burst, PERFCORE_ALWAYS(time, writes))
PERFCORE_MESSAGE(WriteBudget::Saved, PERFCORE_SPARSE(limits, recent, seen_in_log))
PERFCORE_MESSAGE(WriteMeter::Saved, PERFCORE_SPARSE(total, last_write, seen_in_log))
PERFCORE_MESSAGE(Budgets::SavedInstance, PERFCORE_ALWAYS(cpu, meter) PERFCORE_SPARSE(own_budget))
PERFCORE_MESSAGE(SavedPmu, PERFCORE_ALWAYS(name, driver, policy, stats, instances))

PERFCORE_MESSAGE(Opener, PERFCORE_ALWAYS(event, client, uid))
PERFCORE_MESSAGE(Sampler::Saved, PERFCORE_ALWAYS(left_of_period, samples_left))
PERFCORE_MESSAGE(SavedTarget, PERFCORE_SPARSE(task, cpu, cgroup))
PERFCORE_MESSAGE(SavedEvent,
    PERFCORE_ALWAYS(number, pmu, opener, attr, shape, state)
    PERFCORE_SPARSE(parent, filter, error, kernel_event, total, at_reset, attached_after, sampler))
PERFCORE_MESSAGE(SavedGroup, PERFCORE_ALWAYS(target, members) PERFCORE_SPARSE(target_ended))
PERFCORE_MESSAGE(SavedKernelEvent, PERFCORE_ALWAYS(pmu) PERFCORE_SPARSE(pinned_below, accounted_until))
PERFCORE_MESSAGE(SavedProgrammedEvent,
    PERFCORE_ALWAYS(kernel_event, generation, last, read_at) PERFCORE_SPARSE(counter, leads, refused))
PERFCORE_MESSAGE(SavedSchedGroup,
    PERFCORE_ALWAYS(groups) PERFCORE_SPARSE(generation, running, programmed, unread, paused_at))
PERFCORE_MESSAGE(SavedScheduler, PERFCORE_ALWAYS(context, pmu, programmed))
PERFCORE_MESSAGE(SavedCore, PERFCORE_ALWAYS(pmus, budgets, kernel_events, groups, schedulers))

PERFCORE_MESSAGE(host::OpenRequest,
    PERFCORE_ALWAYS(type, config, pid, cpu, cgroup)
    PERFCORE_SPARSE(exclude, disabled, pinned, exclusive, inherit, enable_on_exec, read_group, filter))
PERFCORE_MESSAGE(host::EventSpec,
    PERFCORE_ALWAYS(pmu, request) PERFCORE_SPARSE(uncore, task, cgroup_id, has_counters, confined, may_pool))
PERFCORE_MESSAGE(host::KernelEvent::Saved, PERFCORE_ALWAYS(fd, spec) PERFCORE_SPARSE(id))
PERFCORE_MESSAGE(host::HostTimeline::Saved, PERFCORE_ALWAYS(dummy) PERFCORE_SPARSE(anchor, waiting, elapsed))
PERFCORE_MESSAGE(host::ReadPool::Saved, PERFCORE_ALWAYS(leader, spare))
PERFCORE_MESSAGE(host::KernelGroup::Clocks, PERFCORE_ALWAYS(timeline, enabled))
PERFCORE_MESSAGE(host::KernelGroup::MemberState,
    PERFCORE_ALWAYS(latest, offset, checked) PERFCORE_SPARSE(enabled, holds, old_holds, raw_offset, cgroup_time))
PERFCORE_MESSAGE(host::OneGroupEvent::Saved, PERFCORE_ALWAYS(spec, counters, latest, at_joining, lost))
PERFCORE_MESSAGE(host::SavedHost::Member, PERFCORE_ALWAYS(owner, event, state))
PERFCORE_MESSAGE(host::SavedHost::Group,
    PERFCORE_ALWAYS(members) PERFCORE_SPARSE(timeline, cgroup_witness, pool, armed, disbanded, in_step_at))
PERFCORE_MESSAGE(host::SavedHost::OneGroupOwner, PERFCORE_ALWAYS(owner, event))
PERFCORE_MESSAGE(host::SavedHost::OneGroup, PERFCORE_ALWAYS(pmu, cpu, members))
PERFCORE_MESSAGE(host::SavedHost,
    PERFCORE_SPARSE(timelines, cgroup_witnesses, pools, groups, one_group_events, one_groups))

PERFCORE_MESSAGE(daemon::Cgroups::Saved, PERFCORE_ALWAYS(id, path, folder))
PERFCORE_MESSAGE(daemon::TaskWatch::Saved, PERFCORE_ALWAYS(task, event, uid, gid))
PERFCORE_MESSAGE(daemon::DirectEvents::GroupFlags, PERFCORE_SPARSE(pinned, exclusive))
PERFCORE_MESSAGE(daemon::DirectEvents::SavedEvent, PERFCORE_ALWAYS(id, flags))
PERFCORE_MESSAGE(daemon::DirectEvents::SavedSet, PERFCORE_ALWAYS(epoll, events))
PERFCORE_MESSAGE(daemon::Accounts::Saved, PERFCORE_ALWAYS(uid, direct))
PERFCORE_MESSAGE(daemon::EmulationRecord::Request, PERFCORE_ALWAYS(time, method, params))
PERFCORE_MESSAGE(daemon::EmulationRecord::WriteTimes, PERFCORE_ALWAYS(pmu, cpu, times))
PERFCORE_MESSAGE(daemon::EmulationRecord::Saved, PERFCORE_SPARSE(requests, writes))
PERFCORE_MESSAGE(daemon::Service::Saved, PERFCORE_ALWAYS(instance, core, host, cgroups, tasks, accounts, emulation))

PERFCORE_MESSAGE(daemon::HandleTable::Losses, PERFCORE_SPARSE(unread, throttled))
PERFCORE_MESSAGE(daemon::HandleTable::SavedHandle, PERFCORE_ALWAYS(handle) PERFCORE_SPARSE(event, last, group, losses))
PERFCORE_MESSAGE(daemon::HandleTable::Saved, PERFCORE_ALWAYS(last_handle, handles))
PERFCORE_MESSAGE(daemon::Notifier::SavedPlace, PERFCORE_ALWAYS(handle, previous))
PERFCORE_MESSAGE(daemon::Notifier::Saved, PERFCORE_ALWAYS(number, interval, start, due, beat_last_sent, places))
PERFCORE_MESSAGE(daemon::PtraceCheck::Facts,
    PERFCORE_ALWAYS(birth, knows_cgroup_root)
    PERFCORE_SPARSE(pid_level, permitted_capabilities, traces_own_namespace, cgroup_root))
PERFCORE_MESSAGE(daemon::PtraceCheck::Saved, PERFCORE_ALWAYS(trusted, facts) PERFCORE_SPARSE(pid_namespace, user_namespace))
PERFCORE_MESSAGE(daemon::Session::Saved,
    PERFCORE_ALWAYS(table) PERFCORE_SPARSE(last_subscription, passed_leader, process, subscriptions))
PERFCORE_MESSAGE(daemon::OutputQueue::SavedParcel, PERFCORE_ALWAYS(file, subscription, error, bytes_before, bytes))
PERFCORE_MESSAGE(daemon::OutputQueue::Saved,
    PERFCORE_SPARSE(unsent_hex, answer_bytes, in_batch, line_begun, held, parcel))
PERFCORE_MESSAGE(daemon::Channel::Saved, PERFCORE_ALWAYS(output, session) PERFCORE_SPARSE(input_hex, drops_line, batch))
PERFCORE_MESSAGE(daemon::SavedConnection, PERFCORE_ALWAYS(socket, channel))

PERFCORE_MESSAGE(daemon::Origin, PERFCORE_ALWAYS(version, emulated, manual_clock, namespaces, started))
PERFCORE_MESSAGE(daemon::State,
    PERFCORE_ALWAYS(origin, saved_at, listener, socket_lock, service, connections)
    PERFCORE_SPARSE(failed_successors, open_descriptors))
// clang-format on

}  // namespace perfcore::proto

namespace perfcore::daemon {
namespace {

// The version is read first, since a later one may have other keys.
template <typename Saved>
Saved parse_saved(std::string text, std::string_view pointer_to_version) try {
    text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
    simdjson::ondemand::parser parser;
    auto document = proto::checked(parser.iterate(text, text.capacity()), "state");
    const std::int64_t version =
        proto::checked(document.at_pointer(pointer_to_version).get_int64(), "version");
    if (version > state_version) {
        throw Refusal(EPROTONOSUPPORT,
                      "The earlier daemon's state has version {}, and this release reads up to {}; stop that "
                      "daemon to go back to this one.",
                      version, state_version);
    }
    document.rewind();
    Saved saved;
    proto::decode_members(proto::checked(document.get_object(), "state"), "state", saved);
    return saved;
} catch (const proto::Misshapen& fault) {
    throw Refusal(EPROTO, "The earlier daemon's state is damaged: {}.", fault.what());
}

}  // namespace

void Origin::require_like(const Origin& predecessor) const {
    const char* const difference = emulated != predecessor.emulated           ? "--emulate"
                                   : manual_clock != predecessor.manual_clock ? "--clock"
                                   : namespaces != predecessor.namespaces     ? "its pid or time namespace"
                                                                              : nullptr;
    if (difference != nullptr)
        throw Refusal(EINVAL, "The earlier daemon differs in {}; start this one as that one was.",
                      difference);
}

std::string pid_and_time_namespaces() {
    std::error_code absent;
    return std::filesystem::read_symlink("/proc/self/ns/pid", absent).native() +
           std::filesystem::read_symlink("/proc/self/ns/time", absent).native();
}

std::string text_of(const Origin& origin) { return proto::json_of(origin); }
std::string text_of(const State& state) { return proto::json_of(state); }
Origin origin_in(std::string text) { return parse_saved<Origin>(std::move(text), "/version"); }
State state_in(std::string text) { return parse_saved<State>(std::move(text), "/origin/version"); }

}  // namespace perfcore::daemon
