#pragma once

#include <string>
#include <vector>

#include "base/data/shipped.hpp"
#include "core/core.hpp"
#include "proto/events/resolver.hpp"
#include "tests/support/bare_machine.hpp"
#include "tests/support/tapped_bus.hpp"

namespace perfcore::testing {

/// One ThunderX2 block on the bench: the core, the driver and the model, with a tap on the bus between them.
class BlockBench final : public BareMachine, public TappedBus {
public:
    /// `junk` is left in the registers before the driver probes them.
    explicit BlockBench(const std::string& block, const Accesses& junk = {})
        : BareMachine(data::shipped_file("machines/thunderx2.toml")) {
        const auto& devices = file.tables("device");
        const Setting& device =
            *std::ranges::find(devices, block, [](const Setting& each) { return each.at("block").text(); });
        model_ = &machine.model(device.at("bus").at("model"));
        attach(*model_->mmio(std::nullopt));
        for (const Access& left : junk) poke(left.offset, static_cast<std::uint32_t>(left.value));
        pmus_ = probe_device({device, *this, machine, clock});
        core.add_pmu(*pmus_.front(), {}, false);
    }

    Event& open(const std::string& event, Event* leader = nullptr) {
        return core.open(core.pmus().front(), {.code = code_of(event), .target = {.cpu = Cpu{0}}}, leader,
                         {.event = event});
    }
    Count count(Event& event) { return core.read(std::vector{&event}).front(); }
    std::uint64_t value(Event& event) { return count(event).since_reset().value; }

    EventCode code_of(const std::string& event) const {
        const events::NamedCatalog catalog{pmus_.front()->info().name, &pmus_.front()->catalog()};
        return events::resolve(event, {&catalog, 1}).front().code;
    }
    void set_rate(const std::string& event, double per_second) {
        model_->set_rate({.code = code_of(event)}, per_second);
    }
    std::uint64_t peek(std::uint32_t offset) { return model_->inspect("", Cpu{0}).registers.at(offset); }
    void poke(std::uint32_t offset, std::uint32_t value) { window().write(bus::Reg32{offset}, value); }

private:
    emulator::Model* model_ = nullptr;
    DevicePmus pmus_;

public:
    Core core{clock, machine};  // last, so that it goes before the driver
};

}  // namespace perfcore::testing
