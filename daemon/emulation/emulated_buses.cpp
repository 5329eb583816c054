#include "daemon/emulation/emulated_buses.hpp"

#include "backends/bus/interposed.hpp"

namespace perfcore::daemon {
namespace {

template <typename Registers>
std::shared_ptr<Registers> reach(const emulator::Model& model, Registers* registers, const Setting& bus) {
    if (registers == nullptr) bus.at("model").reject("this model is not of the kind that the driver needs.");
    return model.outage.guard(*registers);
}

/// A model's registers from an offset on.
struct Shifted {
    template <typename Reg>
    auto read(bus::Mmio& whole, Reg reg) const {
        return whole.read(Reg{reg.offset + by});
    }
    template <typename Reg>
    void write(bus::Mmio& whole, Reg reg, auto value) const {
        whole.write(Reg{reg.offset + by}, value);
    }

    std::uint32_t by = 0;
};

}  // namespace

emulator::Model& EmulatedBuses::claim(const Setting& bus) {
    bus.at("type").choice({"emulator"});
    bus.allow_only({"type", "model", "offset"});
    const Setting& name = bus.at("model");
    if (being_probed_ != nullptr && being_probed_ != &machine_.model(name))
        name.reject("all buses of a device lead to one model; give that one copies, and this bus an offset.");
    being_probed_ = &machine_.model(name);
    if (driven_.contains(being_probed_)) name.reject("another device drives this model.");
    return *being_probed_;
}

emulator::Model* EmulatedBuses::finish_device(const Setting& device) {
    for (auto& window : mapped_) {
        if (window.model == being_probed_) window.device = device;
    }
    driven_.insert(being_probed_);
    return std::exchange(being_probed_, nullptr);
}

void EmulatedBuses::give_up_device() {
    std::erase_if(mapped_, [&](const auto& each) { return each.model == being_probed_; });
    being_probed_ = nullptr;
}

std::shared_ptr<bus::Mmio> EmulatedBuses::open_mmio(const Setting& bus, const Window& window) {
    emulator::Model& model = claim(bus);
    auto registers = reach(model, model.mmio(window.cpu), bus);
    if (const std::uint32_t offset = bus.integer_or("offset", 0U))
        registers = bus::interpose(registers, Shifted{offset});
    if (!window.cpu) mapped_.push_back({.model = &model, .registers = registers, .bytes = window.bytes});
    return registers;
}

std::shared_ptr<bus::Msrs> EmulatedBuses::open_msrs(const Setting& bus, Cpu cpu) {
    emulator::Model& model = claim(bus);
    return reach(model, model.msrs(cpu), bus);
}

std::shared_ptr<bus::Sprs> EmulatedBuses::open_sprs(const Setting& bus, Cpu cpu) {
    emulator::Model& model = claim(bus);
    return reach(model, model.sprs(cpu), bus);
}

}  // namespace perfcore::daemon
