#include "daemon/rpc/reports.hpp"

#include <algorithm>

namespace perfcore::daemon {
namespace {

std::vector<int> numbers_of(const std::vector<Cpu>& cpus) {
    std::vector<int> numbers;
    for (const Cpu cpu : cpus) numbers.push_back(format_as(cpu));
    return numbers;
}

std::optional<int> number_of(std::optional<Cpu> cpu) {
    return cpu ? std::optional(format_as(*cpu)) : std::nullopt;
}

// An uncore block stands for its socket, unless the socket has several and nothing says which CPU is whose.
std::vector<std::vector<int>> cpus_served_by(const PmuInfo& pmu, const std::vector<Cpu>& online,
                                             const Machine& machine) {
    const auto socket_of = [&](Cpu cpu) { return machine.socket_of(cpu); };
    std::vector<std::vector<int>> served;
    for (const Cpu own : online) {
        std::vector<Cpu> cpus;
        if (pmu.uncore && std::ranges::count(online, socket_of(own), socket_of) == 1) {
            std::ranges::copy_if(machine.cpus(), std::back_inserter(cpus),
                                 [&](Cpu cpu) { return socket_of(cpu) == socket_of(own); });
        } else {
            cpus.push_back(own);
        }
        served.push_back(numbers_of(cpus));
    }
    return served;
}

proto::Policy policy_of(const ManagedPmu& pmu) {
    proto::Policy policy{.mux = name_of(pmu.policy.mux),
                         .mux_interval = pmu.policy.mux_interval,
                         .counters = pmu.counters(),
                         .share = pmu.policy.share};
    for (const WriteLimit& limit : pmu.policy.write_limits)
        policy.write_limit.push_back({limit.writes.count, limit.per});
    return policy;
}

proto::PmuStats stats_of(const ManagedPmu& pmu) {
    return {.adds = pmu.stats.adds,
            .dels = pmu.stats.dels,
            .reads = pmu.stats.reads,
            .rotations = pmu.stats.rotations,
            .writes = pmu.writes().count,
            .deferred = pmu.stats.deferred};
}

// An unprivileged user learns that a counter is taken, and nothing of who has it or what for.
proto::EventStatus status_of(const Occupancy::Entry& entry) {
    if (entry.openers.empty()) return {.event = "(another user's)", .counter = entry.counter};
    proto::EventStatus status{.event = entry.openers.front().event,
                              .cpu = number_of(entry.target.cpu),
                              .pinned = entry.pinned,
                              .counter = entry.counter,
                              .reason = entry.reason,
                              .sharers = entry.sharers};
    if (entry.target.task) status.pid = format_as(entry.target.task->pid);
    for (const Opener& opener : entry.openers)
        status.clients.push_back({format_as(opener.client), opener.uid});
    return status;
}

// The tasks that are scheduled on their own have one budget between them, and so are shown as one instance.
std::vector<proto::InstanceStatus> instances_of(Core& core, ManagedPmu& pmu, const Peer& viewer) {
    const auto only_uid = viewer.is_trusted() ? std::nullopt : std::optional(viewer.uid);
    std::map<std::optional<Cpu>, proto::InstanceStatus> by_cpu;
    for (Occupancy& occupancy : core.occupancy(pmu, only_uid)) {
        std::erase_if(occupancy.waiting, [](const Occupancy::Entry& entry) { return entry.openers.empty(); });
        proto::InstanceStatus& instance = by_cpu[occupancy.cpu];
        std::ranges::transform(occupancy.running, std::back_inserter(instance.running), status_of);
        std::ranges::transform(occupancy.waiting, std::back_inserter(instance.waiting), status_of);
        instance.waiting.resize(std::min(instance.waiting.size(), Occupancy::most_waiting));
        instance.waiting_groups += occupancy.waiting_groups;
    }

    std::vector<proto::InstanceStatus> in_use;
    for (auto& [cpu, instance] : by_cpu) {
        if (cpu) instance.cpu = format_as(core.stand_in(pmu, *cpu));
        const WriteMeter& meter = pmu.driver.instance(cpu).meter();
        for (const WriteLimit& limit : meter.limits())
            instance.budget.push_back({limit.writes.count, limit.per, meter.budget()->used(limit).count});
        const bool has_spent =
            std::ranges::any_of(instance.budget, [](const auto& window) { return window.used > 0; });
        if (has_spent || !instance.running.empty() || instance.waiting_groups > 0)
            in_use.push_back(std::move(instance));
    }
    return in_use;
}

}  // namespace

std::vector<proto::Pmu> list_pmus(const Session& session) {
    Service& service = session.service();
    std::vector<proto::Pmu> pmus;
    for (const ManagedPmu& managed : service.core().pmus()) {
        const PmuInfo& info = managed.info();
        const NamedPmu& named = *service.hardware().entries()[pmus.size()].pmu;
        const events::Catalog& catalog = named.catalog();
        proto::Pmu& pmu =
            pmus.emplace_back(proto::Pmu{.name = info.name,
                                         .driver = info.driver,
                                         .emulated = service.hardware().emulated() != nullptr,
                                         .uncore = info.uncore,
                                         .socket = info.socket,
                                         .cpus = numbers_of(service.core().online_cpus(managed)),
                                         .counters = managed.counters(),
                                         .policy = policy_of(managed),
                                         .identifier = named.identifier()});
        for (const events::Format& format : catalog.formats()) pmu.formats[format.name] = format.layout();
        // Like tracefs, and unlike sysfs, the names of tracepoints are not for everyone.
        if (info.counts_tracepoints && !service.grants().covers(session.peer(), info)) continue;
        for (const events::Alias& alias : catalog.aliases()) {
            if (alias.listed)
                pmu.events.push_back({alias.name, alias.terms, alias.unit, alias.scale, alias.description});
        }
    }
    return pmus;
}

std::vector<proto::Match> list_matches(const Session& session, std::string_view event) {
    Service& service = session.service();
    std::vector<proto::Match> matches;
    for (const events::ResolvedEvent& resolved :
         service.hardware().resolve(event, session.hidden_pmu(event))) {
        const ManagedPmu& pmu = service.core().pmus()[resolved.pmu];
        const PmuInfo& info = pmu.info();
        const std::vector<Cpu> cpus = service.core().online_cpus(pmu);
        service.keep_time();
        matches.push_back({.pmu = info.name,
                           .event = resolved.spelling,
                           .unit = resolved.unit,
                           .scale = resolved.scale,
                           .emulated = service.hardware().emulated() != nullptr,
                           .uncore = info.uncore,
                           .cpus = numbers_of(cpus),
                           .serves = cpus_served_by(info, cpus, service.hardware().machine()),
                           .warning = resolved.warning});
        for (const Cpu cpu : cpus)
            matches.back().sockets.push_back(service.hardware().machine().socket_of(cpu));
    }
    return matches;
}

std::map<std::string, proto::PmuStats> list_stats(const Session& session) {
    Service& service = session.service();
    std::map<std::string, proto::PmuStats> stats;
    for (const ManagedPmu& pmu : service.core().pmus()) {
        if (service.grants().covers(session.peer(), pmu.info())) stats[pmu.name()] = stats_of(pmu);
    }
    return stats;
}

std::vector<proto::PmuStatus> list_status(const Session& session) {
    Service& service = session.service();
    const Peer& viewer = session.peer();
    std::vector<proto::PmuStatus> pmus;
    for (ManagedPmu& pmu : service.core().pmus()) {
        if (!service.grants().covers(viewer, pmu.info())) continue;
        service.keep_time();
        pmus.push_back({.name = pmu.name(),
                        .emulated = service.hardware().emulated() != nullptr,
                        .policy = policy_of(pmu),
                        .stats = stats_of(pmu),
                        .open_events = viewer.is_trusted() ? pmu.open_events
                                                           : session.account().events_by_pmu[pmu.name()],
                        .instances = instances_of(service.core(), pmu, viewer)});
    }
    return pmus;
}

}  // namespace perfcore::daemon
