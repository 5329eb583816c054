#pragma once

// The usual base of a driver: a PMU that is fully described at probe. The driver adds its instances and
// `event_init`.

#include <map>
#include <memory>

#include "core/driver/named_pmu.hpp"

namespace perfcore {

class BasicPmu : public NamedPmu {
public:
    BasicPmu(PmuInfo info, events::Catalog catalog) : info_(std::move(info)), catalog_(std::move(catalog)) {}

    /// In ascending order of CPU.
    void add_instance(Cpu cpu, std::unique_ptr<PmuInstance> instance) {
        info_.cpus.push_back(cpu);
        instances_.emplace(cpu, std::move(instance));
    }

    /// Also for the name that Linux's driver gives the device, so that the two are known to be one.
    void add_former_name(std::string name) {
        if (name != info_.name) former_names_.push_back(std::move(name));
    }

    std::vector<std::string> former_names() const override { return former_names_; }
    const PmuInfo& info() const override { return info_; }
    const events::Catalog& catalog() const override { return catalog_; }
    PmuInstance& instance(std::optional<Cpu> cpu) override { return *instances_.at(cpu.value()); }

private:
    PmuInfo info_;
    events::Catalog catalog_;
    std::vector<std::string> former_names_;
    std::map<Cpu, std::unique_ptr<PmuInstance>> instances_;
};

}  // namespace perfcore
