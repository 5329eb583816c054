#include "daemon/hardware.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "backends/host/host.hpp"
#include "backends/host/host_machine.hpp"
#include "backends/software/software.hpp"
#include "core/base/text.hpp"

namespace perfcore::daemon {

Hardware::Hardware(const Configuration& configuration, Clock& clock, const HostAccess& host) {
    if (configuration.emulator) {
        auto machine = std::make_unique<emulator::EmulatedMachine>(*configuration.emulator, clock);
        emulated_ = machine.get();
        emulated_buses_.emplace(*machine);
        machine_ = std::move(machine);
    } else {
        machine_ = std::make_unique<host::HostMachine>(host.sysfs, host.proc);
        auto [pmus, warnings] = host::discover(host.kernel, *machine_, clock, host.sysfs);
        for (const std::string& warning : warnings) spdlog::warn("{}", warning);
        for (auto& pmu : pmus) add({std::move(pmu)});
    }
    for (const Setting& device : configuration.devices) add_device(device, clock);
    if (emulated_ != nullptr) add({software::make_pmu(*machine_, clock)});
}

void Hardware::add_device(const Setting& device, Clock& clock) {
    if (!emulated_buses_)
        device.at("bus").reject("a model exists only on an emulated machine; use --emulate.");
    DevicePmus pmus;
    try {
        pmus = probe_device({device, *emulated_buses_, *machine_, clock, names()});
    } catch (const Refusal& refusal) {
        if (refusal.code() == EIO) device.reject(refusal.what());
        throw;
    }
    emulator::Model* const model = emulated_buses_->finish_device();
    for (auto& pmu : pmus) {
        if (std::ranges::count(names(), pmu->info().name) > 0) {
            device.reject(
                fmt::format("there is a PMU named {} already; give this device another socket or index.",
                            pmu->info().name));
        }
        add({std::move(pmu), model});
    }
}

void Hardware::add(Entry entry) {
    catalogs_.push_back(
        {entry.pmu->info().name, &entry.pmu->catalog(), entry.pmu->is_cpu_pmu(), entry.pmu->former_names()});
    entries_.push_back(std::move(entry));
}

std::vector<std::string> Hardware::names() const {
    std::vector<std::string> all;
    for (const auto& catalog : catalogs_) all.push_back(catalog.pmu);
    return all;
}

std::vector<events::ResolvedEvent> Hardware::resolve(std::string_view event) const {
    std::vector<events::ResolvedEvent> matches = events::resolve(event, catalogs_);
    for (events::ResolvedEvent& match : matches) {
        const NamedPmu& owner = entries_[match.pmu].pmu->owner_of(match.code);
        match.pmu = static_cast<std::size_t>(&find(owner.info().name) - entries_.data());
    }
    return matches;
}

events::ResolvedEvent Hardware::resolve_one(std::string_view event) const {
    auto matches = resolve(event);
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
    std::vector<EffectivePolicy> effective;
    for (const Entry& entry : entries_) effective.emplace_back(rules, entry.pmu->info());
    return effective;
}

}  // namespace perfcore::daemon
