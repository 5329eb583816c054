#pragma once

// Registers whose every write is charged to a WriteMeter. A driver keeps no other way to its device, so no
// write can escape the limit.

#include <memory>

#include "core/driver/mmio.hpp"
#include "core/driver/numbered.hpp"
#include "core/driver/write_meter.hpp"

namespace perfcore {

class MeteredMmio final : public bus::Mmio {
public:
    MeteredMmio(std::shared_ptr<bus::Mmio> window, WriteMeter& meter)
        : window_(std::move(window)), meter_(meter) {}

    std::uint32_t read(bus::Reg32 reg) override { return window_->read(reg); }
    std::uint64_t read(bus::Reg64 reg) override { return window_->read(reg); }
    void write(bus::Reg32 reg, std::uint32_t value) override {
        meter_.spend(Writes{1}, [&] { window_->write(reg, value); });
    }
    void write(bus::Reg64 reg, std::uint64_t value) override {
        meter_.spend(Writes{1}, [&] { window_->write(reg, value); });
    }
    InterruptLine* interrupt() override { return window_->interrupt(); }

private:
    std::shared_ptr<bus::Mmio> window_;
    WriteMeter& meter_;
};

/// For MSRs and SPRs.
template <typename Number>
class Metered final : public bus::Numbered<Number> {
public:
    Metered(std::shared_ptr<bus::Numbered<Number>> registers, WriteMeter& meter)
        : registers_(std::move(registers)), meter_(meter) {}

    std::uint64_t read(Number reg) override { return registers_->read(reg); }
    void write(Number reg, std::uint64_t value) override {
        meter_.spend(Writes{1}, [&] { registers_->write(reg, value); });
    }
    bool reaches(Number reg) const override { return registers_->reaches(reg); }
    InterruptLine* interrupt() override { return registers_->interrupt(); }

private:
    std::shared_ptr<bus::Numbered<Number>> registers_;
    WriteMeter& meter_;
};

}  // namespace perfcore
