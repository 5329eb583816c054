#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/real/ownership.hpp"
#include "backends/real/window.hpp"
#include "base/poller.hpp"
#include "core/driver/probe.hpp"

namespace perfcore::real {

/// The ways to this machine's registers. Whatever a bus will ever need is opened with it, so that the daemon
/// can then drop its privileges. It must be destroyed before the PMUs that it has admitted.
class RealBuses final : public Buses {
public:
    struct Setup {
        Roots roots;
        Poller* poller = nullptr;  ///< without one there are no interrupts
        bool check_only = false;   ///< claim nothing and write nothing
        /// The daemon whose devices and running counters this one takes over. It is 0 if that has exited.
        std::optional<Pid> predecessor;
    };

    RealBuses(Setup setup, const Machine& machine, Clock& clock);

    std::shared_ptr<bus::Mmio> open_mmio(const Setting& bus, const Window& window) override;
    std::shared_ptr<bus::Msrs> open_msrs(const Setting& bus, Cpu cpu) override;
    std::shared_ptr<bus::Msrs> open_some_msrs(const Setting& bus, const Window& window) override;
    std::shared_ptr<bus::Sprs> open_sprs(const Setting& bus, Cpu cpu) override;
    bool kernel_has_pmu(const std::string& name) const override;

    /// Ends a probe: refuses a device that turns out to have an owner, or returns what the log should say.
    std::vector<std::string> finish_device(const Setting& bus, const DevicePmus& pmus);
    void give_up_device() { ownership_.give_up(); }
    const Ownership& ownership() const { return ownership_; }

private:
    /// One way to a range of physical addresses.
    struct Route {
        DeviceFile door;
        Pages pages;
        Range physical;
        std::optional<PciFunction> function;
        bool through_uio = false;
    };

    std::shared_ptr<bus::Mmio> open_bar(const Setting& bus, const Window& window);
    std::shared_ptr<bus::Mmio> open_devmem(const Setting& bus, const Window& window);
    std::shared_ptr<bus::Mmio> open_uio(const Setting& bus, const Window& window);
    std::shared_ptr<bus::Mmio> open_file(const Setting& bus, const Window& window);
    std::shared_ptr<bus::Mmio> open_config(const Setting& bus, const Window& window);

    Mapping map(const Setting& bus, const Window& window, const Route& route, const FileDescriptor& fd);
    Stake stake_of(const Route& route, const Window& window,
                   std::optional<bus::KernelHolder> kernel_driver) const;
    std::unique_ptr<UioInterrupt> interrupt_of(const Setting& bus, const Route& route, FileDescriptor node);
    std::vector<Cpu> package_of(Cpu cpu) const;
    const Setting& config_device(const Setting& bus, const Window& window) const;
    void claim_files(const Setting& bus, const std::string& lock,
                     const std::vector<std::filesystem::path>& files,
                     std::optional<bus::KernelHolder> kernel_driver = std::nullopt);

    Roots roots_;
    Poller* poller_;
    bool check_only_;
    const Machine& machine_;
    Clock& clock_;
    std::optional<std::uint32_t> pvr_;
    Ownership ownership_;
};

}  // namespace perfcore::real
