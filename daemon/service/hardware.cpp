#include "daemon/service/hardware.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

#include <spdlog/spdlog.h>

#include "backends/host/host.hpp"
#include "backends/host/host_machine.hpp"
#include "backends/software/software.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "emulator/models/models.hpp"

namespace perfcore::daemon {
namespace {

/// Such as "coresight on devmem 0x12340000".
std::string describe_device(const Probe& probe) {
    std::string text = probe.device.at("driver").text() + " on";
    for (const Setting& key : probe.bus().entries()) {
        if (key.is<std::string>()) text += " " + key.text();
        if (key.is<std::int64_t>()) text += fmt::format(" {:#x}", key.integer(INT64_MIN, INT64_MAX));
    }
    return text;
}

/// What the names of like PMUs have in common, such as those of hisi_sccl1_l3c0 and hisi_sccl1_l3c1.
std::string kind_of(const std::string& pmu) {
    const std::string family = events::family_of(pmu);
    return family.substr(0, family.find_last_not_of("0123456789.") + 1);
}

std::vector<events::ResolvedEvent> resolve_without(const PmuInfo* hidden, std::string_view event,
                                                   std::span<const events::NamedCatalog> catalogs,
                                                   events::Effort effort) {
    if (hidden == nullptr) return events::resolve(event, catalogs, effort);
    static const events::Catalog nameless(std::vector<events::Format>{}, std::vector<events::Alias>{});
    std::vector censored(catalogs.begin(), catalogs.end());
    std::ranges::find(censored, hidden->name, &events::NamedCatalog::pmu)->catalog = &nameless;
    return events::resolve(event, censored, effort);
}

}  // namespace

Hardware::Hardware(const Configuration& configuration, Clock& clock, const HostAccess& host)
    : plugins_(load_plugins(configuration.plugins)) {
    if (configuration.emulator) {
        auto machine = std::make_unique<emulator::EmulatedMachine>(*configuration.emulator, clock,
                                                                   emulator::model_maker(plugins_.models));
        emulated_ = machine.get();
        emulated_buses_.emplace(*machine);
        machine_ = std::move(machine);
    } else {
        machine_ = std::make_unique<host::HostMachine>(host.sysfs, host.proc);
        auto [pmus, warnings] = host::discover(host.kernel, *machine_, clock, host.sysfs);
        for (const std::string& warning : warnings) spdlog::warn("{}", warning);
        for (auto& pmu : pmus) add({std::move(pmu)});
        note_skipped_kernel_pmus(host.sysfs);
        const real::Roots roots{.sysfs = host.sysfs, .dev = host.dev, .proc = host.proc, .locks = host.locks};
        real_buses_.emplace(real::RealBuses::Setup{roots, host.poller, host.check_only, host.predecessor},
                            *machine_, clock);
    }
    for (const Setting& device : configuration.devices)
        add_device(device, clock, configuration.daemon.skip_failed_devices);
    if (emulated_ != nullptr) add({software::make_pmu(*machine_, clock)});
    gather_vendor_names(configuration);
}

void Hardware::gather_vendor_names(const Configuration& configuration) {
    std::vector<VendorNames::Pmu> pmus;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
        const PmuInfo& info = entries_[i].pmu->info();
        pmus.push_back({catalogs_[i], info.cpus.empty() ? machine_->cpus().front() : info.cpus.front(),
                        !info.has_registers && emulated_ == nullptr});
    }
    // libpfm4 knows the CPU that we run on, which is not an emulated machine's.
    const bool use_libpfm = emulated_ == nullptr || std::getenv("LIBPFM_FORCE_PMU") != nullptr;
    vendor_names_ = std::make_unique<VendorNames>(
        std::move(pmus), configuration.event_folders, [this](Cpu cpu) { return cpu_id(cpu); }, use_libpfm);
}

std::string Hardware::cpu_id(Cpu cpu) const {
    const char* const forced = std::getenv("PERF_CPUID");
    return forced != nullptr && *forced != '\0' ? forced : machine_->cpu_id(cpu);
}

void Hardware::note_skipped_kernel_pmus(const std::filesystem::path& sysfs) {
    std::set<std::string> kinds;
    for (const std::string& name : names()) kinds.insert(kind_of(name));
    for (const std::string& name : list_folder(sysfs / "bus/event_source/devices")) {
        if (has(name) || !kinds.contains(kind_of(name))) continue;
        missing_.push_back({.name = name,
                            .driver = "host",
                            .reason = "Its entry in sysfs was skipped, and the daemon's log says why."});
    }
}

void Hardware::add_device(const Setting& device, Clock& clock, bool may_skip) {
    const auto trace = std::make_shared<RegisterTrace>(clock);
    TracedBuses buses(real_buses_ ? static_cast<Buses&>(*real_buses_) : *emulated_buses_, trace);
    const Probe probe{device, buses,         *machine_,
                      clock,  device_names_, !std::ranges::all_of(missing_, &Missing::is_pmu_name)};
    DevicePmus pmus;
    try {
        pmus = probe_device(probe, plugins_.drivers);
        for (const auto& pmu : pmus) {
            const std::string& name = pmu->info().name;
            if (std::ranges::count(device_names_, name) > 0) {
                device.reject(fmt::format(
                    "there is a PMU named {} already; give this device another socket or index.", name));
            }
            device_names_.push_back(name);
        }
        if (pmus.size() == 1) probe.pmu_name = pmus.front()->info().name;
        if (real_buses_) admit_real_device(probe, pmus);
    } catch (const UnmetSetting& refusal) {
        if (!may_skip) throw;
        return skip(probe, refusal.what());
    } catch (const Refusal& refusal) {
        // EINVAL is from a mistake in a setting, and names its own line.
        if (refusal.code() == EINVAL) throw;
        if (may_skip) return skip(probe, fmt::format("{}: {}", device.origin(), refusal.what()));
        if (real_buses_ || refusal.code() == EIO) device.reject(refusal.what());
        throw;
    }
    emulator::Model* const model = emulated_buses_ ? emulated_buses_->finish_device(device) : nullptr;
    for (auto& pmu : pmus) add({std::move(pmu), model, trace});
}

void Hardware::skip(const Probe& probe, std::string reason) {
    if (real_buses_) real_buses_->give_up_device();
    if (emulated_buses_) emulated_buses_->give_up_device();
    const std::string& driver = probe.device.at("driver").text();
    const bool is_named = !probe.pmu_name.empty();
    const Missing& missing = missing_.emplace_back(Missing{is_named ? probe.pmu_name : describe_device(probe),
                                                           is_named, lower_case(driver), std::move(reason)});
    spdlog::warn("Starting without {}. {}", missing.name, missing.reason);
}

void Hardware::admit_real_device(const Probe& probe, const DevicePmus& pmus) {
    if (std::ranges::any_of(pmus, [](const auto& pmu) { return pmu->info().restrictions.no_tasks == 0; }))
        probe.device.at("driver").reject("this driver follows tasks, as only an emulated machine lets it.");
    for (const std::string& warning : real_buses_->finish_device(probe.bus(), pmus))
        spdlog::warn("{}", warning);

    // The device was admitted, so any host PMU of its name is one that it is to take the place of.
    for (const auto& pmu : pmus) {
        remove(pmu->info().name);
        for (const std::string& name : pmu->former_names()) {
            if (std::ranges::count(device_names_, name) == 0) remove(name);
        }
    }
}

void Hardware::remove(const std::string& pmu) {
    std::erase_if(catalogs_, [&](const events::NamedCatalog& each) { return each.pmu == pmu; });
    std::erase_if(entries_, [&](const Entry& each) { return each.pmu->info().name == pmu; });
}

void Hardware::add(Entry entry) {
    catalogs_.push_back(
        {entry.pmu->info().name, &entry.pmu->catalog(), entry.pmu->is_cpu_pmu(), entry.pmu->former_names()});
    entries_.push_back(std::move(entry));
}

std::vector<emulator::qemu::MappedDevice> Hardware::lend_to_guest() {
    has_guest_ = true;
    return emulated_buses_->mapped();
}

bool Hardware::is_lent(const Entry& entry) const {
    return has_guest_ && std::ranges::count(emulated_buses_->mapped(), entry.model,
                                            &emulator::qemu::MappedDevice::model) > 0;
}

std::vector<std::string> Hardware::names() const {
    std::vector<std::string> all;
    for (const auto& catalog : catalogs_) all.push_back(catalog.pmu);
    return all;
}

std::vector<events::ResolvedEvent> Hardware::resolve(std::string_view event, const PmuInfo* hidden,
                                                     events::Effort effort) const {
    for (const Missing& missing : missing_) {
        if (event.starts_with(missing.name + "/") && !has(missing.name))
            throw Refusal(ENOENT, "The daemon started without {}; 'perfcore doctor' says why.", missing.name);
    }
    auto matches = resolve_without(hidden, event, catalogs_, events::Effort::quick);
    if (matches.empty() && effort == events::Effort::full) matches = resolve_with_vendors(event, hidden);
    for (events::ResolvedEvent& match : matches) {
        const NamedPmu& owner = entries_[match.pmu].pmu->owner_of(match.code);
        match.pmu = static_cast<std::size_t>(&find(owner.info().name) - entries_.data());
        warn_of_missing_kin(match);
    }
    return matches;
}

std::vector<events::ResolvedEvent> Hardware::resolve_with_vendors(std::string_view event,
                                                                  const PmuInfo* hidden) const {
    const events::EventSyntax syntax = events::parse_event(event);
    if (events::is_tracepoint_pattern(syntax))
        return resolve_without(hidden, event, catalogs_, events::Effort::full);
    try {
        return resolve_without(hidden, event, vendor_names_->catalogs(), events::Effort::full);
    } catch (const Refusal& refusal) {
        if (refusal.code() == EINVAL) throw;
        if (std::ranges::none_of(catalogs_, &events::NamedCatalog::cpu_pmu) &&
            vendor_names_->is_cpu_event(syntax.head))
            throw events::UnsupportedEvent(ENOENT, "This machine has no CPU PMU to count {}.",
                                           quote(syntax.head));
        if (syntax.head.find("::") != std::string::npos)
            throw Refusal(refusal.code(), "{} The name before '::' must be libpfm4's for this machine's CPU.",
                          refusal.what());
        // The daemon's files are not for every client to read.
        if (!vendor_names_->mistakes().empty())
            throw Refusal(refusal.code(),
                          "{} A table of events has a mistake, which 'perfcored --check' shows.",
                          refusal.what());
        if (const auto others = vendor_names_->for_other_cpus(); !others.empty())
            throw Refusal(refusal.code(), "{} The events of {} are for another CPU.", refusal.what(),
                          quote(others.front()));
        throw;
    }
}

bool Hardware::has(const std::string& pmu) const {
    return std::ranges::count(catalogs_, pmu, &events::NamedCatalog::pmu) > 0;
}

// Nothing else would keep a sum over the PMUs that are there from passing for the whole.
void Hardware::warn_of_missing_kin(events::ResolvedEvent& match) const {
    const PmuInfo& pmu = entries_[match.pmu].pmu->info();
    for (const Missing& missing : missing_) {
        const bool is_kin = !missing.is_pmu_name
                                ? missing.driver == pmu.driver
                                : kind_of(missing.name) == kind_of(pmu.name) && !has(missing.name);
        if (!is_kin) continue;
        match.warning +=
            fmt::format("{}{} is missing, so a total over its kind of PMU is too low; see 'perfcore doctor'.",
                        match.warning.empty() ? "" : " ", missing.name);
    }
}

events::ResolvedEvent only_match(std::string_view event, std::vector<events::ResolvedEvent> matches) {
    if (matches.size() == 1) return std::move(matches.front());
    throw Refusal(EINVAL, "{} stands for {} events, such as {} and {}; name one of them.", quote(event),
                  matches.size(), quote(matches[0].spelling), quote(matches[1].spelling));
}

const Hardware::Entry& Hardware::find(const std::string& pmu) const {
    auto found = std::ranges::find(catalogs_, pmu, &events::NamedCatalog::pmu);
    if (found == catalogs_.end()) {
        found = std::ranges::find_if(catalogs_, [&](const events::NamedCatalog& each) {
            return std::ranges::count(each.former_names, pmu) > 0;
        });
    }
    if (found == catalogs_.end())
        throw Refusal(ENOENT, "There is no PMU {}.{}", quote(pmu), did_you_mean(pmu, names()));
    return entries_[static_cast<std::size_t>(found - catalogs_.begin())];
}

std::vector<EffectivePolicy> Hardware::policies(std::span<const PolicyRule> rules) const {
    const auto all = names();
    for (const PolicyRule& rule : rules) {
        const auto matches = [&](const std::string& name) { return glob_matches(rule.pmus.value, name); };
        if (rule.for_every_machine || std::ranges::any_of(all, matches)) continue;
        spdlog::warn("{}: key 'pmu': {} matches no PMU here, so this policy does nothing.{}",
                     rule.pmus.origin, quote(rule.pmus.value), did_you_mean(rule.pmus.value, all));
    }
    std::vector<const PmuInfo*> pmus;
    for (const Entry& entry : entries_) pmus.push_back(&entry.pmu->info());
    return effective_policies(rules, pmus);
}

}  // namespace perfcore::daemon
