#pragma once

// Puts something between a driver and any kind of bus. That is a class with two templates, which are given
// the bus below and must make the access on it:
//
//     auto read(auto& bus, auto reg);
//     void write(auto& bus, auto reg, auto value);

#include <memory>
#include <utility>

#include "core/driver/mmio.hpp"
#include "core/driver/numbered.hpp"

namespace perfcore::bus {

template <typename Between>
std::shared_ptr<Mmio> interpose(std::shared_ptr<Mmio> below, Between between) {
    struct Interposed final : Mmio {
        Interposed(std::shared_ptr<Mmio> registers, Between access)
            : bus(std::move(registers)), via(std::move(access)) {}

        std::uint32_t read(Reg32 reg) override { return via.read(*bus, reg); }
        std::uint64_t read(Reg64 reg) override { return via.read(*bus, reg); }
        void write(Reg32 reg, std::uint32_t value) override { via.write(*bus, reg, value); }
        void write(Reg64 reg, std::uint64_t value) override { via.write(*bus, reg, value); }
        InterruptLine* interrupt() override { return bus->interrupt(); }

        std::shared_ptr<Mmio> bus;
        Between via;
    };
    return std::make_shared<Interposed>(std::move(below), std::move(between));
}

template <typename Number, typename Between>
std::shared_ptr<Numbered<Number>> interpose(std::shared_ptr<Numbered<Number>> below, Between between) {
    struct Interposed final : Numbered<Number> {
        Interposed(std::shared_ptr<Numbered<Number>> registers, Between access)
            : bus(std::move(registers)), via(std::move(access)) {}

        std::uint64_t read(Number reg) override { return via.read(*bus, reg); }
        void write(Number reg, std::uint64_t value) override { via.write(*bus, reg, value); }
        bool reaches(Number reg) const override { return bus->reaches(reg); }
        InterruptLine* interrupt() override { return bus->interrupt(); }

        std::shared_ptr<Numbered<Number>> bus;
        Between via;
    };
    return std::make_shared<Interposed>(std::move(below), std::move(between));
}

}  // namespace perfcore::bus
