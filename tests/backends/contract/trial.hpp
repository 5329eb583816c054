#pragma once

// Every driver on its model. A new driver adds one line to `shipped_drivers`, and all tests of this folder
// then run on it. They are also installed, as perfcore-contract, which names a plug-in's machine instead.

#include <cstdlib>

#include "tests/support/catch.hpp"
#include "tests/support/local_service.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::testing {

struct DriverUnderTest {
    std::string machine;
    std::string pmu;
    std::string config{};  ///< for a variant of the shipped machine
};

inline const std::vector<DriverUnderTest> shipped_drivers{
    {"generic", "emu_cpu"},
    {"thunderx2", "uncore_l3c_0"},
    {"thunderx2", "uncore_dmc_1"},
    {"thunderx2", "uncore_ccpi2_0"},
    {"grace", "nvidia_scf_pmu_0"},
    {"grace", "nvidia_pcie_pmu_1"},
    {"grace", "nvidia_nvlink_c2c0_pmu_0", "emulator.models.c2c0_0.interrupt = true"},
    {"grace", "nvidia_nvlink_c2c1_pmu_0"},
    {"grace", "nvidia_cnvlink_pmu_0"},
    {"grace-cpu", "nvidia_scf_pmu_1"},
    {"cxl", "cxl_pmu_mem0.0"},
    {"cxl", "cxl_pmu_mem0.0", "emulator.models.cpmu.interrupt = false"},
    {"skylake", "uncore_cbox_0"},
    {"skylake", "uncore_cbox_3"},
    {"skylake", "uncore_arb"},
    {"skylake", "uncore_clock"},
    {"skylake", "uncore_imc"},
    {"sandybridge-ep", "uncore_imc_2"},
    {"power8", "cpu"},
    {"power9", "cpu"},
    {"power9", "cpu", "emulator.models.cpu.interrupt = false"},
    {"power10", "cpu"},
    {"described", "hisi_hha_0"},
    {"described", "hpet_0"},
    {"described", "intel_hda_0"},
    {"described", "smmuv3_pmcg_0"},
    {"described", "smmuv3_pmcg_0",
     "emulator.models.smmu.reset.0xe00 = 0x90_2f07"},  // two pages and one filter
    {"described", "imx8_ddr0"},
    {"described", "mrvl_ddr_pmu_0"},
    {"described", "hisi_sccl0_l3c0"},
    {"described", "hisi_sccl0_l3c0", "emulator.models.l3c.reset.0x1cf0 = 0"},
};

inline const std::vector<DriverUnderTest>& drivers() {
    const char* const machine = std::getenv("PERFCORE_CONTRACT_MACHINE");
    if (machine == nullptr) return shipped_drivers;
    static const auto of_the_machine = [&] {
        LocalService service;
        service.start({.machine = machine}, "");
        std::vector<DriverUnderTest> found;
        for (const auto& entry : service.hardware().entries()) {
            if (entry.model != nullptr) found.push_back({machine, entry.pmu->info().name});
        }
        if (found.empty()) throw Refusal(ENODEV, "{} has no [[device]] to test.", machine);
        return found;
    }();
    return of_the_machine;
}

inline bool tests_shipped_drivers() { return &drivers() == &shipped_drivers; }

/// One PMU on its emulated machine, with no policy in the way but the one that a test asks for.
class Trial : public LocalService {
public:
    Trial(const DriverUnderTest& driver, bool junk, const std::string& policy = "")
        : name_(driver.pmu),
          config_(fmt::format(
              "emulator.junk = {}\n{}\n[[policy]]\npmu = '*'\nmux = 'rotate'\nwrite_limit = false\n"
              "share = false\n[[policy]]\npmu = '{}'\n",
              junk, driver.config, name_)) {
        start({.machine = driver.machine}, config_ + policy);
        hardware().emulated()->run_task(Pid{1}, cpu(), std::nullopt);  // some events stop on an idle CPU
        for (const events::Alias& alias : entry().pmu->catalog().aliases()) {
            if (alias.listed && alias.terms.find('?') == std::string::npos)
                listed.push_back(fmt::format("{}/{}/", name_, alias.name));
        }
        REQUIRE_FALSE(listed.empty());
    }

    const daemon::Hardware::Entry& entry() const { return hardware().find(name_); }
    Cpu cpu() const { return info().cpus.front(); }
    PmuInstance& instance() const { return entry().pmu->instance(cpu()); }
    Writes writes() const { return instance().meter().total(); }
    const PmuInfo& info() const { return entry().pmu->info(); }
    emulator::Inspection inspection() const { return entry().model->inspect(name_, cpu()); }
    std::uint64_t faults() const { return entry().model->faults(); }

    Event& count(const std::string& event) { return open(event, {.target = {.cpu = cpu()}}); }
    std::uint64_t truth(const std::string& event) const {
        return entry().model->truth(signal_of(event), cpu());
    }
    void set_rate(const std::string& event, double per_second) {
        entry().model->set_rate(signal_of(event), per_second);
    }

    void set_policy(const std::string& policy) { reload(config_ + policy); }

    /// Writes to a register behind the driver's back. False if the hardware would not take that write.
    bool poke(std::uint32_t address, std::uint64_t value) const {
        emulator::Model& model = *entry().model;
        const auto accepts = [](auto write) { return refusal_of(write) == "accepted"; };
        if (bus::Msrs* msrs = model.msrs(cpu()))
            return accepts([&] { msrs->write(bus::Msr{address}, value); });
        if (bus::Sprs* sprs = model.sprs(cpu()))
            return accepts([&] { sprs->write(bus::Spr{address}, value); });
        bus::Mmio& mmio =
            *(model.mmio(std::nullopt) != nullptr ? model.mmio(std::nullopt) : model.mmio(cpu()));
        return accepts([&] { mmio.write(bus::Reg64{address}, value); }) ||
               accepts([&] { mmio.write(bus::Reg32{address}, static_cast<std::uint32_t>(value)); });
    }

    /// Two more than there are counters, and distinct as far as the PMU has names.
    std::vector<std::string> too_many_events() const {
        std::vector<std::string> events(info().counters.value_or(2) + 2);
        for (std::size_t i = 0; i < events.size(); ++i) events[i] = listed[i % listed.size()];
        return events;
    }

    std::vector<std::string> listed;

private:
    emulator::Signal signal_of(const std::string& event) const {
        return {name_, hardware().resolve(event).at(0).code};
    }

    std::string name_;
    std::string config_;
};

}  // namespace perfcore::testing
