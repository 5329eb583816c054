#pragma once

// The keys of each message. A member is named once, so its key, its writer and
// its reader cannot drift apart.

#include <array>
#include <concepts>
#include <type_traits>

#include <nlohmann/json.hpp>

#include "perfcore/messages.hpp"

namespace perfcore::proto {

/// A `sparse` member is left out at its default.
enum class Presence { always, sparse };

#define PERFCORE_EACH(action, ...) NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(action, __VA_ARGS__))
#define PERFCORE_VISIT_ALWAYS(member) visit(#member, message.member, Presence::always);
#define PERFCORE_VISIT_SPARSE(member) visit(#member, message.member, Presence::sparse);
#define PERFCORE_ALWAYS(...) PERFCORE_EACH(PERFCORE_VISIT_ALWAYS, __VA_ARGS__)
#define PERFCORE_SPARSE(...) PERFCORE_EACH(PERFCORE_VISIT_SPARSE, __VA_ARGS__)

#define PERFCORE_MESSAGE(Type, members)                     \
    template <typename T, typename Visitor>                 \
        requires std::same_as<std::remove_const_t<T>, Type> \
    void visit_members(T& message, Visitor visit) {         \
        members                                             \
    }

// clang-format off
PERFCORE_MESSAGE(Hello, PERFCORE_ALWAYS(protocol, version, instance, emulated))
PERFCORE_MESSAGE(WriteLimit, PERFCORE_ALWAYS(writes, per))
PERFCORE_MESSAGE(Policy, PERFCORE_ALWAYS(mux, mux_interval, write_limit, counters, share))
PERFCORE_MESSAGE(NamedEvent, PERFCORE_ALWAYS(name, encoding, unit, scale, description))
PERFCORE_MESSAGE(Pmu,
    PERFCORE_ALWAYS(name, driver, emulated, uncore, socket, cpus, counters, formats, events, policy)
    PERFCORE_SPARSE(identifier))
PERFCORE_MESSAGE(Match,
    PERFCORE_ALWAYS(pmu, event, unit, scale, emulated, uncore, cpus, serves)
    PERFCORE_SPARSE(warning, sockets))
PERFCORE_MESSAGE(OpenRequest,
    PERFCORE_ALWAYS(event)
    PERFCORE_SPARSE(cpu, pid, leader, disabled, pinned, exclusive, inherit, enable_on_exec, exclude, sample_period))
PERFCORE_MESSAGE(Narrowing, PERFCORE_SPARSE(cgroup, filter))
PERFCORE_MESSAGE(DirectOptions, PERFCORE_SPARSE(read_format, rdpmc))
PERFCORE_MESSAGE(Cgroup, PERFCORE_ALWAYS(path, id))
PERFCORE_MESSAGE(CpuPlace, PERFCORE_ALWAYS(cpu, core, die, socket, node))
PERFCORE_MESSAGE(Machine, PERFCORE_ALWAYS(cpuid, constants))
PERFCORE_MESSAGE(IntervalCount, PERFCORE_ALWAYS(value, time_enabled, time_running, scaled, margin))
PERFCORE_MESSAGE(Count,
    PERFCORE_ALWAYS(handle, state, value, time_enabled, time_running, scaled, margin)
    PERFCORE_SPARSE(reason, flags, interval))
PERFCORE_MESSAGE(Counts, PERFCORE_ALWAYS(timestamp, counts))
PERFCORE_MESSAGE(PmuStats, PERFCORE_ALWAYS(adds, dels, reads, rotations, writes, deferred))
PERFCORE_MESSAGE(Peer, PERFCORE_ALWAYS(pid, uid))
PERFCORE_MESSAGE(EventStatus, PERFCORE_ALWAYS(event, cpu, pid, pinned, counter, reason, sharers, clients))
PERFCORE_MESSAGE(BudgetStatus, PERFCORE_ALWAYS(writes, per, used))
PERFCORE_MESSAGE(InstanceStatus, PERFCORE_ALWAYS(cpu, budget, running, waiting, waiting_groups))
PERFCORE_MESSAGE(PmuStatus, PERFCORE_ALWAYS(name, emulated, policy, stats, open_events, instances))
PERFCORE_MESSAGE(Finding, PERFCORE_ALWAYS(kind, subject, problem, text, remedy))
PERFCORE_MESSAGE(Status, PERFCORE_ALWAYS(pid, findings, pmus))
PERFCORE_MESSAGE(Reading, PERFCORE_ALWAYS(subscription, timestamp, missed, counts))
PERFCORE_MESSAGE(Sample, PERFCORE_ALWAYS(handle, timestamp, cpu, pid, period, last, counts))
PERFCORE_MESSAGE(Lost, PERFCORE_ALWAYS(handle, samples, cause))
// clang-format on

template <typename T>
concept Message = requires(T message) { visit_members(message, [](const char*, auto&, Presence) {}); };

template <typename T>
constexpr bool is_optional = false;
template <typename T>
constexpr bool is_optional<std::optional<T>> = true;

template <typename T>
constexpr bool is_list = false;
template <typename T>
constexpr bool is_list<std::vector<T>> = true;

template <typename T>
constexpr bool is_array = false;
template <typename T, std::size_t Size>
constexpr bool is_array<std::array<T, Size>> = true;

}  // namespace perfcore::proto
