#pragma once

#include <set>
#include <utility>

#include "core/driver/probe.hpp"
#include "emulator/machine.hpp"
#include "emulator/qemu/address_map.hpp"

namespace perfcore::daemon {

/// The bus type `emulator`, which joins a driver to a model.
class EmulatedBuses final : public Buses {
public:
    explicit EmulatedBuses(emulator::EmulatedMachine& machine) : machine_(machine) {}

    std::shared_ptr<bus::Mmio> open_mmio(const Setting& bus, const Window& window) override;
    std::shared_ptr<bus::Msrs> open_msrs(const Setting& bus, Cpu cpu) override;
    std::shared_ptr<bus::Sprs> open_sprs(const Setting& bus, Cpu cpu) override;

    /// Ends the probing of one device. Returns the model that it opened, which no other may now open.
    emulator::Model* finish_device(const Setting& device);
    void give_up_device();
    /// The devices with one window for all CPUs, which are those that a QEMU guest can be given.
    const std::vector<emulator::qemu::MappedDevice>& mapped() const { return mapped_; }

private:
    emulator::Model& claim(const Setting& bus);

    emulator::EmulatedMachine& machine_;
    emulator::Model* being_probed_ = nullptr;
    std::set<const emulator::Model*> driven_;
    std::vector<emulator::qemu::MappedDevice> mapped_;
};

}  // namespace perfcore::daemon
