#include "daemon/rpc/reports.hpp"

#include <algorithm>
#include <set>

#include "daemon/service/findings.hpp"
#include "proto/json.hpp"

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

/// The text of a result with long lists, each of which is the last member of its message.
class LongResult {
public:
    explicit LongResult(const WriteEarly& write_early) : write_early_(write_early) {}

    /// Adds a message whose last list is empty, and goes on within that list.
    void open(std::string_view message) { text_ += message.substr(0, message.size() - 2); }
    void close() {
        proto::close_with(']', text_);
        text_ += "},";
    }
    template <typename Item>
    void add(const Item& item) {
        constexpr std::size_t bytes_per_part = 32'768;
        if (text_.size() >= bytes_per_part) write_early_(std::exchange(text_, {}));
        proto::append_json(text_, item);
        text_ += ',';
    }
    std::string finish() && {
        close();
        text_.pop_back();
        return std::move(text_);
    }

private:
    const WriteEarly& write_early_;
    std::string text_;
};

void add_occupancy(Occupancy occupancy, proto::InstanceStatus& instance) {
    std::erase_if(occupancy.waiting, [](const Occupancy::Entry& entry) { return entry.openers.empty(); });
    std::ranges::transform(occupancy.running, std::back_inserter(instance.running), status_of);
    std::ranges::transform(occupancy.waiting, std::back_inserter(instance.waiting), status_of);
    instance.waiting.resize(std::min(instance.waiting.size(), Occupancy::most_waiting));
    instance.waiting_groups += occupancy.waiting_groups;
}

// The tasks that are scheduled on their own have one budget between them, and so are shown as one instance.
Steps<> add_instances(Core& core, ManagedPmu& pmu, const Peer& viewer, LongResult& result) {
    const auto only_uid = viewer.is_trusted() ? std::nullopt : std::optional(viewer.uid);
    std::map<std::optional<Cpu>, std::vector<Target>> by_cpu;
    for (const Target& target : core.scheduled_contexts(pmu)) by_cpu[target.cpu].push_back(target);

    for (const auto& [cpu, targets] : by_cpu) {
        proto::InstanceStatus instance;
        for (const Target& target : targets) {
            co_await next_step();
            add_occupancy(core.occupancy(pmu, target, only_uid), instance);
        }
        if (cpu) instance.cpu = format_as(core.stand_in(pmu, *cpu));
        const WriteMeter& meter = pmu.driver.instance(cpu).meter();
        for (const WriteLimit& limit : meter.limits())
            instance.budget.push_back({limit.writes.count, limit.per, meter.budget()->used(limit).count});
        const bool has_spent =
            std::ranges::any_of(instance.budget, [](const auto& window) { return window.used > 0; });
        if (has_spent || !instance.running.empty() || instance.waiting_groups > 0) result.add(instance);
    }
    co_return {};
}

proto::Pmu describe_pmu(Service& service, const ManagedPmu& managed, const NamedPmu& named) {
    const PmuInfo& info = managed.info();
    proto::Pmu pmu{.name = info.name,
                   .driver = info.driver,
                   .emulated = service.hardware().emulated() != nullptr,
                   .uncore = info.uncore,
                   .socket = info.socket,
                   .cpus = numbers_of(service.core().online_cpus(managed)),
                   .counters = managed.counters(),
                   .policy = policy_of(managed),
                   .identifier = named.identifier()};
    for (const events::Format& format : named.catalog().formats()) pmu.formats[format.name] = format.layout();
    return pmu;
}

proto::Match describe_match(Service& service, const events::ResolvedEvent& resolved) {
    const ManagedPmu& pmu = service.core().pmus()[resolved.pmu];
    const Machine& machine = service.hardware().machine();
    const std::vector<Cpu> cpus = service.core().online_cpus(pmu);
    proto::Match match{.pmu = pmu.name(),
                       .event = resolved.spelling,
                       .unit = resolved.unit,
                       .scale = resolved.scale,
                       .emulated = service.hardware().emulated() != nullptr,
                       .uncore = pmu.info().uncore,
                       .cpus = numbers_of(cpus),
                       .serves = cpus_served_by(pmu.info(), cpus, machine),
                       .warning = resolved.warning};
    for (const Cpu cpu : cpus) match.sockets.push_back(machine.socket_of(cpu));
    return match;
}

}  // namespace

Steps<std::string> report_hello(const Session& session, const WriteEarly& /*write_early*/) {
    co_return proto::json_of(proto::Hello{.protocol = proto::protocol_version,
                                          .version = PERFCORE_VERSION,
                                          .instance = session.service().instance(),
                                          .emulated = session.service().hardware().emulated() != nullptr});
}

Steps<std::string> report_pmus(const Session& session, const WriteEarly& /*write_early*/) {
    Service& service = session.service();
    std::vector<proto::Pmu> pmus;
    std::map<std::size_t, const events::Catalog*> catalogs;
    for (const ManagedPmu& managed : service.core().pmus()) {
        const NamedPmu& named = *service.hardware().entries()[pmus.size()].pmu;
        // Like tracefs, and unlike sysfs, the names of tracepoints are not for everyone.
        if (!managed.info().counts_tracepoints || service.grants().covers(session.peer(), managed.info()))
            catalogs[pmus.size()] = service.hardware().vendor_names().catalogs()[pmus.size()].catalog;
        pmus.push_back(describe_pmu(service, managed, named));
    }
    const auto add_events = [&] {
        for (const auto& [index, catalog] : catalogs) {
            for (const events::Alias& alias : catalog->aliases()) {
                if (alias.listed)
                    pmus[index].events.push_back(
                        {alias.name, alias.terms, alias.unit, alias.scale, alias.description});
            }
        }
        return proto::json_of("pmus", std::exchange(pmus, {}));
    };
    service.note_use_of_names();
    co_return co_await on_worker(add_events);
}

Steps<std::string> report_matches(const Session& session, std::string event, const WriteEarly& write_early) {
    const auto matches = co_await session.resolve(std::move(event));
    LongResult result(write_early);
    result.open(R"({"matches":[]})");
    for (const events::ResolvedEvent& resolved : matches) {
        if (&resolved != &matches.front()) co_await next_step();
        result.add(describe_match(session.service(), resolved));
    }
    co_return std::move(result).finish();
}

Steps<std::string> report_cpus(const Session& session, const WriteEarly& write_early) {
    const Machine& machine = session.service().hardware().machine();
    LongResult result(write_early);
    result.open(R"({"cpus":[]})");
    const std::vector<Cpu> cpus(machine.cpus().begin(), machine.cpus().end());
    for (const Cpu cpu : cpus) {
        result.add(proto::CpuPlace{format_as(cpu), machine.core_of(cpu), machine.die_of(cpu),
                                   machine.socket_of(cpu), machine.node_of(cpu)});
        co_await next_step();
    }
    co_return std::move(result).finish();
}

Steps<std::string> report_machine(const Session& session, const WriteEarly& /*write_early*/) {
    const Hardware& hardware = session.service().hardware();
    std::set<Cpu> of_each_kind{hardware.machine().cpus().front()};
    for (const Hardware::Entry& entry : hardware.entries()) {
        const auto& pmu = entry.pmu;
        if (pmu->is_cpu_pmu() && !pmu->info().cpus.empty()) of_each_kind.insert(pmu->info().cpus.front());
    }
    const auto describe = [&] {
        std::set<std::string> ids;
        for (const Cpu cpu : of_each_kind) ids.insert(hardware.cpu_id(cpu));
        return proto::json_of(
            proto::Machine{ids.size() == 1 ? *ids.begin() : "", hardware.machine().constants()});
    };
    co_return co_await on_worker(describe);
}

Steps<std::string> report_cgroups(const Session& session, const WriteEarly& write_early) {
    constexpr std::size_t cgroups_per_step = 256;
    Service& service = session.service();
    const CgroupPath root = session.cgroup_root();
    const auto cgroups = co_await service.cgroups().list(root);
    LongResult result(write_early);
    result.open(R"({"cgroups":[]})");
    for (std::size_t i = 0; i < cgroups.size(); ++i) {
        if (service.grants().covers(session.peer(), root / CgroupPath(cgroups[i].path)))
            result.add(cgroups[i]);
        if (i % cgroups_per_step == cgroups_per_step - 1) co_await next_step();
    }
    co_return std::move(result).finish();
}

Steps<std::string> report_stats(const Session& session, const WriteEarly& /*write_early*/) {
    Service& service = session.service();
    std::map<std::string, proto::PmuStats> stats;
    for (const ManagedPmu& pmu : service.core().pmus()) {
        if (service.grants().covers(session.peer(), pmu.info())) stats[pmu.name()] = stats_of(pmu);
    }
    co_return proto::json_of("pmus", stats);
}

Steps<std::string> report_status(const Session& session, const WriteEarly& write_early) {
    Service& service = session.service();
    const Peer& viewer = session.peer();
    LongResult result(write_early);
    result.open(proto::json_of(proto::Status{{}, all_findings(service, viewer), ::getpid()}));
    for (ManagedPmu& pmu : service.core().pmus()) {
        if (!service.grants().covers(viewer, pmu.info())) continue;
        result.open(proto::json_of(proto::PmuStatus{
            .name = pmu.name(),
            .emulated = service.hardware().emulated() != nullptr,
            .policy = policy_of(pmu),
            .stats = stats_of(pmu),
            .open_events =
                viewer.is_trusted() ? pmu.open_events : session.account().events_by_pmu[pmu.name()]}));
        co_await add_instances(service.core(), pmu, viewer, result);
        result.close();
    }
    co_return std::move(result).finish();
}

}  // namespace perfcore::daemon
