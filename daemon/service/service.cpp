#include "daemon/service/service.hpp"

#include <algorithm>
#include <random>

#include "base/error.hpp"

namespace perfcore::daemon {

Service::Service(ConfigSources sources, Configuration configuration, Clock& clock, const HostAccess& host)
    : sources_(std::move(sources)),
      clock_(clock),
      host_(host),
      configuration_(std::move(configuration)),
      hardware_(configuration_, clock, host),
      policies_(hardware_.policies(configuration_.policies)),
      core_(clock, hardware_.machine(),
            [this](const std::string& name) { return write_log_ ? write_log_->log_of(name) : nullptr; }) {
    std::random_device random;
    instance_ = fmt::format("{:08x}{:08x}", random(), random());
    const bool is_real = hardware_.emulated() == nullptr;
    if (is_real && !host.check_only) write_log_.emplace(host.locks, clock);
    for (std::size_t i = 0; i < policies_.size(); ++i) {
        core_.add_pmu(*hardware_.entries()[i].pmu, policies_[i].policy(), is_real);
    }
    core_.set_max_samples_per_second(settings().max_samples_per_second);

    if (!is_real || host.poller == nullptr) return;
    tasks_.emplace(host::System{host.kernel, hardware_.machine()}, host.proc, *host.poller,
                   TaskWatch::Handlers{.exited = [this](TaskId task) { core_.task_exited(task); },
                                       .dropped = [this](TaskId task) { core_.task_dropped(task); }});
    host_.kernel.may_open_task = [this](int pid) { return tasks_->may_open(Pid{pid}); };
}

Service::~Service() {
    host_.kernel.may_open_task = [](int /*pid*/) { return true; };
}

void Service::require_countable(std::size_t pmu) {
    const ManagedPmu& managed = core_.pmus()[pmu];
    if (hardware_.is_lent(hardware_.entries()[pmu]))
        throw Refusal(EBUSY, "The QEMU guest drives {}; count it there, or ask emulator.truth here.",
                      managed.name());
    // Elsewhere a limit of this daemon's own is better than no counts, but not on a device with an erratum.
    if (managed.info().restarts_all() && !managed.policy.write_limits.empty() && write_log_failure()) {
        throw Refusal(
            EACCES,
            "{} has one write limit for all daemons, and this one cannot take part, since {}. Count "
            "through the system's perfcored, or run this one as root.",
            managed.name(), *write_log_failure());
    }
}

void Service::note_use_of_names() { names_timer_.arm(clock_.now() + std::chrono::seconds{2}); }

void Service::release_names_if_idle() {
    const bool is_idle =
        std::ranges::all_of(core_.pmus(), [](const ManagedPmu& pmu) { return pmu.open_events == 0; });
    if (!is_idle || !hardware_.vendor_names().try_to_release()) note_use_of_names();
}

Configuration Service::read_again() {
    Configuration next = load_configuration(sources_);
    if (next.plugins != configuration_.plugins || next.devices != configuration_.devices ||
        next.emulator != configuration_.emulator || next.daemon.socket != settings().socket ||
        next.daemon.user != settings().user) {
        throw Refusal(
            EBUSY,
            "[[plugin]], [[device]], [emulator], the user and the socket can change only at a restart.");
    }
    return next;
}

void Service::reload() {
    try {
        Configuration next = read_again();
        policies_ = hardware_.policies(next.policies);
        configuration_ = std::move(next);
    } catch (const Refusal& refusal) {
        refused_reload_ = refusal.what();
        throw;
    }
    refused_reload_.reset();
    accounts_.set_limits(limits());
    hardware_.vendor_names().forget();
    for (const auto& review_rights : on_reload) review_rights();
    if (tasks_) tasks_->review_all();  // a new policy can give groups other places

    std::vector<Policy> policies;
    for (const EffectivePolicy& effective : policies_) policies.push_back(effective.policy());
    core_.set_policies(policies);
    core_.set_max_samples_per_second(settings().max_samples_per_second);
}

Service::Saved Service::save(EventNumbers& numbers, LentDescriptors& lent) {
    CoreSnapshot snapshot = core_.save();
    numbers = std::move(snapshot.events);
    std::vector<Pmu*> drivers;
    for (const ManagedPmu& pmu : core_.pmus()) drivers.push_back(&pmu.driver);

    Saved saved{.instance = instance_,
                .core = std::move(snapshot.saved),
                .host = host::save(snapshot.kernel_events, drivers, lent),
                .accounts = accounts_.save(lent),
                .emulation = emulation_.save(hardware_)};
    for (const auto& [id, cgroup] : snapshot.cgroups) saved.cgroups.push_back(Cgroups::save(*cgroup, lent));
    if (tasks_) saved.tasks = tasks_->save(lent);
    return saved;
}

void Service::restore(const Saved& saved, EventOwners& owners, ReceivedDescriptors& received) {
    instance_ = saved.instance;
    emulation_.restore(saved.emulation);
    for (const Accounts::Saved& account : saved.accounts) accounts_.restore(account, received);

    const auto find_instance = [&](const std::string& name, Cpu cpu) -> PmuInstance* {
        const auto pmu = std::ranges::find(core_.pmus(), name, &ManagedPmu::name);
        const auto home = pmu != core_.pmus().end() ? pmu->home_after_takeover(cpu) : std::nullopt;
        return home ? &pmu->driver.instance(home) : nullptr;
    };
    Inheritance inheritance{
        .kernel_events = host::restore(saved.host, saved.core.kernel_events.size(),
                                       {host_.kernel, hardware_.machine()}, find_instance, received),
        .owners = owners};
    for (const Cgroups::Saved& cgroup : saved.cgroups)
        inheritance.cgroups.emplace(cgroup.id, cgroups_.restore(cgroup, received));
    core_.restore(saved.core, std::move(inheritance));
}

}  // namespace perfcore::daemon
