#include "client/cli/export/health.hpp"

#include <array>

#include "client/cli/counting/load.hpp"

namespace perfcore::cli::exporter {
namespace {

struct Statistic {
    std::uint64_t proto::PmuStats::* member;
    const char* name;
    const char* help;
};

constexpr std::array statistics{
    Statistic{&proto::PmuStats::writes, "perfcore_pmu_writes_total", "Register writes, for all clients."},
    Statistic{&proto::PmuStats::deferred, "perfcore_pmu_deferred_plans_total",
              "Changes of the counters that had to wait for the write limit."},
    Statistic{&proto::PmuStats::rotations, "perfcore_pmu_rotations_total",
              "Rotations of multiplexed groups."},
};

}  // namespace

void Health::connected(proto::Hello hello, const std::vector<proto::Pmu>& pmus) {
    if (!hello_.instance.empty() && hello.instance != hello_.instance) {
        ++restarts_;
        for (auto& [name, pmu] : known_) pmu.last = {};
    }
    hello_ = std::move(hello);
    for (const auto& pmu : pmus) {
        known_[pmu.name].driver = pmu.driver;
        known_[pmu.name].socket = pmu.socket;
    }
}

void Health::update(proto::Status status) {
    up_ = true;
    status_ = std::move(status);
    for (const auto& pmu : status_.pmus) {
        Known& known = known_[pmu.name];
        for (const auto& each : statistics)
            known.totals.*each.member += pmu.stats.*each.member - known.last.*each.member;
        known.last = pmu.stats;
    }
}

void Health::write(Page& page) const {
    page.gauge("perfcore_up", "1 if the exporter is connected to perfcored.", {}, up_ ? 1 : 0);
    page.counter("perfcore_daemon_restarts_total", "Times that the exporter found perfcored started anew.",
                 {}, static_cast<double>(restarts_));
    if (!up_) return;
    page.gauge("perfcore_daemon_info", "The version of perfcored.", {{"version", hello_.version}}, 1);
    for (const auto& pmu : status_.pmus) write(page, pmu);
    if (!status_.findings) return;
    for (const auto& finding : *status_.findings) {
        page.gauge("perfcore_finding",
                   "1 for each thing that the daemon finds wrong; 'perfcore doctor' has its remedy.",
                   {{"kind", finding.kind},
                    {"subject", finding.subject},
                    {"level", finding.problem ? "problem" : "note"}},
                   1);
    }
}

void Health::write(Page& page, const proto::PmuStatus& pmu) const {
    const Known& known = known_.at(pmu.name);
    const Labels labels = place_labels(pmu.name, known.socket);
    const auto gauge = [&](const char* name, const char* help, auto value) {
        page.gauge(name, help, labels, static_cast<double>(value));
    };

    Labels info{
        {"driver", known.driver}, {"mux", pmu.policy.mux}, {"emulated", pmu.emulated ? "true" : "false"}};
    info.insert(labels.begin(), labels.end());
    page.gauge("perfcore_pmu_info", "A PMU's driver and policy, and whether it is emulated.", info, 1);
    for (const auto& each : statistics)
        page.counter(each.name, each.help, labels, static_cast<double>(known.totals.*each.member));

    const Load load = load_of(pmu);
    gauge("perfcore_pmu_open_events", "Open events; to an unprivileged user, only that user's.",
          pmu.open_events);
    gauge("perfcore_pmu_waiting_groups", "Enabled groups that are not on a counter.", load.waiting_groups);
    if (pmu.policy.counters) {
        gauge("perfcore_pmu_counters", "Counters of each instance of the PMU.", *pmu.policy.counters);
        gauge("perfcore_pmu_counters_used", "Counters in use on the fullest instance.", load.counters_used);
    }
    if (load.budget) {
        gauge("perfcore_pmu_write_budget_used_ratio",
              "The share used of the fullest window of the write limit.", used_share(*load.budget));
    }
}

}  // namespace perfcore::cli::exporter
