#include "daemon/service/findings.hpp"

#include <algorithm>
#include <map>

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/resource.h>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "backends/bus/kernel_holder.hpp"
#include "backends/host/host_pmu.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::daemon {
namespace {

using proto::Finding;
using Findings = std::vector<Finding>;

bool is_kernels(const NamedPmu& pmu) { return dynamic_cast<const host::HostPmu*>(&pmu) != nullptr; }

/// Whether `limits` let more writes into some window than `erratum` does.
bool is_looser(const std::vector<WriteLimit>& limits, const WriteLimit& erratum) {
    return std::ranges::all_of(limits, [&](const WriteLimit& limit) {
        const auto windows = static_cast<std::uint64_t>((erratum.per + limit.per - Duration{1}) / limit.per);
        return limit.writes * windows > erratum.writes;
    });
}

void check_erratum(const PmuInfo& pmu, const EffectivePolicy& policy, Findings& findings) {
    const std::vector<WriteLimit>& limits = policy.write_limits.value;
    const auto loosened = [&](const WriteLimit& erratum) { return is_looser(limits, erratum); };
    if (std::ranges::none_of(policy.erratum_limits, loosened)) return;
    findings.push_back(
        {.kind = "erratum_protection",
         .subject = pmu.name,
         .text = fmt::format(
             "{} has an erratum that frequent writes can trigger, and {} {} its write limit of {}.", pmu.name,
             policy.write_limits.origin, limits.empty() ? "removes" : "loosens",
             describe_limits(policy.erratum_limits)),
         .remedy = "Delete that write_limit, unless you know that this machine can take it."});
}

// For a write limit on one of the kernel's PMUs.
void check_limit(const Service& service, const PmuInfo& pmu, const Policy& policy, Findings& findings) {
    const auto add = [&](const char* kind, bool is_problem, std::string text, std::string remedy) {
        findings.push_back({kind, pmu.name, is_problem, std::move(text), std::move(remedy)});
    };
    if (limit_costs_counters(pmu, policy)) {
        add("fewer_counters", false,
            fmt::format("{} uses {} of its {} counters. To start an event the kernel restarts all, with {} "
                        "writes for each, and the write limit allows {} at once.",
                        pmu.name, *usable_counters(pmu, policy), *pmu.counters, pmu.one_restart.count,
                        capacity_of(policy.write_limits).count),
            "perfcored's own driver can use them all; 'perfcored --discover' finds the device.");
    }
    const host::KernelVersion version = service.host().kernel.version();
    if (pmu.restarts_all() && version >= std::pair{6, 2} && version < std::pair{6, 12}) {
        add("kernel_restarts", true,
            fmt::format(
                "Linux {}.{} restarts the events of {} whenever a pinned event of any PMU is enabled on its "
                "CPU, and those writes are outside the write limit.",
                version.first, version.second, pmu.name),
            "Use Linux 6.12 or later, or perfcored's own driver.");
    }
    if (pmu.kernel_multiplexes && !policy.counters && policy.mux != Mux::off) {
        add("kernel_multiplexing", true,
            fmt::format("The kernel multiplexes {} when it has too many events, outside the write limit.",
                        pmu.name),
            "Set counters, or mux = \"off\", in its [[policy]].");
    }
    if (const auto& failure = service.write_log_failure()) {
        add("unshared_budget", true,
            fmt::format("This daemon cannot share the write limit of {} with others, since {}.", pmu.name,
                        *failure),
            "Count through the system's perfcored, or run this one as root.");
    }
}

// The kernel's PMU may be the one that we count through, or a twin of one that we have taken from it.
void check_kernel_drivers(Service& service, const Peer& viewer, Findings& findings) {
    std::map<std::string, std::pair<bus::KernelHolder, std::vector<std::string>>> by_driver;
    for (const ManagedPmu& pmu : service.core().pmus()) {
        if (pmu.policy.write_limits.empty() || !service.grants().covers(viewer, pmu.info())) continue;
        if (const auto holder = bus::KernelHolder::of_pmu(service.host().sysfs, {pmu.name()})) {
            auto& [first, pmus] = by_driver[holder->module.value_or(pmu.name())];
            first = *holder;
            pmus.push_back(pmu.name());
        }
    }
    const auto paranoia = service.host().kernel.paranoia();
    const std::string who = paranoia && *paranoia <= 0
                                ? fmt::format("As kernel.perf_event_paranoid is {}, every user", *paranoia)
                                : "Anyone privileged";
    for (const auto& [name, entry] : by_driver) {
        const auto& [holder, pmus] = entry;
        const std::string driver = holder.module ? "the kernel module " + name : "the kernel";
        findings.push_back(
            {.kind = "kernel_driver",
             .subject = name,
             .problem = holder.module.has_value(),  // The kernel's core PMUs cannot be taken away.
             .text = fmt::format("{} can run perf on {} through {}, outside the write limit.", who,
                                 fmt::join(pmus, ", "), driver),
             .remedy = holder.release
                           ? fmt::format("Run perf only under 'perfcore exec'. To close that way, {}, and "
                                         "give perfcored the devices that 'perfcored --discover' finds.",
                                         *holder.release)
                           : "Run perf only under 'perfcore exec'."});
    }
}

void check_other_daemons(Service& service, const Peer& viewer, Findings& findings) {
    for (const ManagedPmu& pmu : service.core().pmus()) {
        const auto& log = pmu.instances.front()->meter().shared_log;
        if (!pmu.info().restarts_all() || !log || !log->rival() ||
            !service.grants().covers(viewer, pmu.info()))
            continue;
        findings.push_back(
            {.kind = "other_daemon",
             .subject = pmu.name(),
             .text =
                 fmt::format("Events of {} wait for another perfcored (process {}), which is counting there.",
                             pmu.name(), *log->rival()),
             .remedy = "End that one, or count through it."});
    }
}

void check_paranoia(Service& service, Findings& findings) try {
    const Machine& machine = service.hardware().machine();
    const host::OpenRequest whole_cpu{.type = PERF_TYPE_SOFTWARE,
                                      .config = {PERF_COUNT_SW_DUMMY},
                                      .cpu = format_as(machine.cpus().front()),
                                      .disabled = true};
    const host::KernelEvent trial({service.host().kernel, machine}, {.pmu = "software", .request = whole_cpu},
                                  nullptr);
} catch (const Refusal& refusal) {
    if (refusal.code() == EMFILE) return;  // That has a finding of its own.
    findings.push_back({.kind = "paranoia",
                        .text = "The daemon may not count whole CPUs or the kernel's uncore PMUs.",
                        .remedy = refusal.what()});
}

void check_lockdown(const Service& service, Findings& findings) {
    const std::string levels =
        read_text(service.host().sysfs / "kernel/security/lockdown").value_or("[none]");
    if (levels.starts_with("[none]")) return;
    const bool hides_tracefs = levels.ends_with("[confidentiality]");
    findings.push_back(
        {.kind = "lockdown",
         .problem = hides_tracefs || service.has_devices(),
         .text =
             fmt::format("The kernel is in lockdown, so perfcored's own drivers cannot open /dev/mem or PCI "
                         "BARs or write MSRs{}.",
                         hides_tracefs ? ", and tracepoints cannot be named" : ""),
         .remedy = "If you need those, boot without lockdown, which Secure Boot often turns on."});
}

// To list the descriptors could take too long, so this goes by two lower bounds of their number.
void check_descriptors(Service& service, Findings& findings) {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    const FileDescriptor lowest_free(::open("/", O_PATH | O_CLOEXEC));
    std::uint64_t events = 0;
    for (const ManagedPmu& pmu : service.core().pmus())
        events += pmu.info().has_registers ? 0 : pmu.open_events;
    const auto used =
        std::max<rlim_t>(lowest_free ? static_cast<rlim_t>(lowest_free.get()) : limit.rlim_cur, events);

    // That is room for some more clients, and for one of them to count 16 events on each CPU.
    const rlim_t wanted = 256 + (16 * service.hardware().machine().cpus().size());
    if (used + wanted <= limit.rlim_cur) return;
    findings.push_back(
        {.kind = "descriptors",
         .text = fmt::format(
             "The daemon uses at least {} of its {} file descriptors, and should have {} to spare: "
             "each client and each of the kernel's events takes one.",
             used, limit.rlim_cur, wanted),
         .remedy = "Raise LimitNOFILE= in its unit, or 'ulimit -Hn' where it is started, and restart it."});
}

Finding slow_rotation(const ManagedPmu& pmu, Duration interval) {
    return {.kind = "slow_rotation",
            .subject = pmu.name(),
            .problem = false,
            .text = fmt::format(
                "The daemon cannot keep up with the ticks of {}, so its events rotate about every "
                "{:.3g} ms and not every {}. Estimates are less precise, as their margins show.",
                pmu.name(), std::chrono::duration<double, std::milli>(interval).count(),
                format_duration(pmu.policy.mux_interval)),
            .remedy = "Count fewer events or CPUs, or raise mux_interval in a [[policy]]."};
}

Findings policy_findings(const Service& service) {
    Findings findings;
    for (std::size_t i = 0; i < service.policies().size(); ++i) {
        const NamedPmu& pmu = *service.hardware().entries()[i].pmu;
        const EffectivePolicy& policy = service.policies()[i];
        check_erratum(pmu.info(), policy, findings);
        if (is_kernels(pmu) && !policy.write_limits.value.empty())
            check_limit(service, pmu.info(), policy.policy(), findings);
    }
    return findings;
}

}  // namespace

void log_policy_findings(const Service& service) {
    for (const Finding& finding : policy_findings(service))
        spdlog::log(finding.problem ? spdlog::level::warn : spdlog::level::info, "{} {}", finding.text,
                    finding.remedy);
}

void log_when_rotation_slows(Service& service) {
    for (ManagedPmu& pmu : service.core().pmus()) {
        pmu.tick_lag.on_slow = [&pmu](Duration interval) {
            const Finding finding = slow_rotation(pmu, interval);
            spdlog::warn("{} {}", finding.text, finding.remedy);
        };
    }
}

Findings all_findings(Service& service, const Peer& viewer) {
    Findings findings = policy_findings(service);
    for (const ManagedPmu& pmu : service.core().pmus()) {
        if (const auto interval = pmu.tick_lag.slow_interval(service.clock().now()))
            findings.push_back(slow_rotation(pmu, *interval));
    }
    std::erase_if(findings, [&](const Finding& finding) {
        return !service.grants().covers(viewer, service.hardware().find(finding.subject).pmu->info());
    });
    for (const Hardware::Missing& missing : service.hardware().missing()) {
        findings.push_back({.kind = "missing_device",
                            .subject = missing.name,
                            .text = fmt::format("The daemon started without {}. {}", missing.name,
                                                viewer.is_trusted() ? missing.reason : "Its log says why."),
                            .remedy = "Mend that, and restart the daemon."});
    }
    if (const auto& refusal = service.refused_reload()) {
        // The refusal may quote a file that only the operator can read.
        findings.push_back(
            {.kind = "refused_reload",
             .text = "The last reload was refused, so the files differ from what is in force. " +
                     (viewer.is_trusted() ? *refusal : "The daemon's log says why."),
             .remedy = "Correct that, try it with 'perfcored --check', and reload again."});
    }
    if (service.hardware().emulated() != nullptr) return findings;

    check_kernel_drivers(service, viewer, findings);
    check_other_daemons(service, viewer, findings);
    check_paranoia(service, findings);
    check_lockdown(service, findings);
    check_descriptors(service, findings);
    return findings;
}

}  // namespace perfcore::daemon
