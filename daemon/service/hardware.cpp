#include "daemon/service/hardware.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "backends/host/host.hpp"
#include "backends/host/host_machine.hpp"
#include "backends/software/software.hpp"
#include "base/text.hpp"
#include "emulator/models/models.hpp"

namespace perfcore::daemon {

Hardware::Hardware(const Configuration& configuration, Clock& clock, const HostAccess& host) {
    if (configuration.emulator) {
        auto machine =
            std::make_unique<emulator::EmulatedMachine>(*configuration.emulator, clock, emulator::make_model);
        emulated_ = machine.get();
        emulated_buses_.emplace(*machine);
        machine_ = std::move(machine);
    } else {
        machine_ = std::make_unique<host::HostMachine>(host.sysfs, host.proc);
        auto [pmus, warnings] = host::discover(host.kernel, *machine_, clock, host.sysfs);
        for (const std::string& warning : warnings) spdlog::warn("{}", warning);
        for (auto& pmu : pmus) add({std::move(pmu)});
        const real::Roots roots{.sysfs = host.sysfs, .dev = host.dev, .proc = host.proc, .locks = host.locks};
        real_buses_.emplace(real::RealBuses::Setup{roots, host.poller, host.check_only}, *machine_, clock);
    }
    for (const Setting& device : configuration.devices) add_device(device, clock);
    if (emulated_ != nullptr) add({software::make_pmu(*machine_, clock)});
}

void Hardware::add_device(const Setting& device, Clock& clock) {
    Buses& buses = real_buses_ ? static_cast<Buses&>(*real_buses_) : *emulated_buses_;
    DevicePmus pmus;
    try {
        pmus = probe_device({device, buses, *machine_, clock, device_names_});
        for (const auto& pmu : pmus) {
            const std::string& name = pmu->info().name;
            if (std::ranges::count(device_names_, name) > 0) {
                device.reject(fmt::format(
                    "there is a PMU named {} already; give this device another socket or index.", name));
            }
            device_names_.push_back(name);
        }
        if (real_buses_) admit_real_device(device, pmus);
    } catch (const Refusal& refusal) {
        // EINVAL is from a setting, and names its own line.
        if (real_buses_ ? refusal.code() != EINVAL : refusal.code() == EIO) device.reject(refusal.what());
        throw;
    }
    emulator::Model* const model = emulated_buses_ ? emulated_buses_->finish_device(device) : nullptr;
    for (auto& pmu : pmus) add({std::move(pmu), model});
}

void Hardware::admit_real_device(const Setting& device, const DevicePmus& pmus) {
    if (std::ranges::any_of(pmus, [](const auto& pmu) { return pmu->info().restrictions.no_tasks == 0; }))
        device.at("driver").reject("this driver follows tasks, as only an emulated machine lets it.");
    for (const std::string& warning : real_buses_->finish_device(device.at("bus"), pmus))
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

std::vector<events::ResolvedEvent> Hardware::resolve(std::string_view event, const PmuInfo* hidden) const {
    static const events::Catalog nameless(std::vector<events::Format>{}, std::vector<events::Alias>{});
    std::vector<events::NamedCatalog> censored;
    if (hidden != nullptr) {
        censored = catalogs_;
        std::ranges::find(censored, hidden->name, &events::NamedCatalog::pmu)->catalog = &nameless;
    }
    std::vector<events::ResolvedEvent> matches =
        events::resolve(event, hidden != nullptr ? censored : catalogs_);
    for (events::ResolvedEvent& match : matches) {
        const NamedPmu& owner = entries_[match.pmu].pmu->owner_of(match.code);
        match.pmu = static_cast<std::size_t>(&find(owner.info().name) - entries_.data());
    }
    return matches;
}

events::ResolvedEvent Hardware::resolve_one(std::string_view event, const PmuInfo* hidden) const {
    auto matches = resolve(event, hidden);
    if (matches.size() == 1) return std::move(matches.front());
    throw Refusal(EINVAL, "{} stands for {} events, such as {} and {}; name one of them.", quote(event),
                  matches.size(), quote(matches[0].spelling), quote(matches[1].spelling));
}

const Hardware::Entry& Hardware::find(const std::string& pmu) const {
    const auto found = std::ranges::find_if(catalogs_, [&](const events::NamedCatalog& each) {
        return each.pmu == pmu || std::ranges::count(each.former_names, pmu) > 0;
    });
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
