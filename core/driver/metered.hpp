#pragma once

#include <memory>

#include "core/driver/mmio.hpp"
#include "core/driver/numbered.hpp"
#include "core/driver/write_budget.hpp"

namespace perfcore {

/// A register window whose every write is charged to a budget. A driver keeps no other way to its device.
class MeteredMmio final : public bus::Mmio {
public:
    MeteredMmio(std::shared_ptr<bus::Mmio> window, WriteBudget& budget)
        : window_(std::move(window)), budget_(budget) {}

    std::uint32_t read(bus::Reg32 reg) override { return window_->read(reg); }
    std::uint64_t read(bus::Reg64 reg) override { return window_->read(reg); }
    void write(bus::Reg32 reg, std::uint32_t value) override {
        budget_.spend([&] { window_->write(reg, value); });
    }
    void write(bus::Reg64 reg, std::uint64_t value) override {
        budget_.spend([&] { window_->write(reg, value); });
    }
    InterruptLine* interrupt() override { return window_->interrupt(); }

private:
    std::shared_ptr<bus::Mmio> window_;
    WriteBudget& budget_;
};

/// The same for MSRs and SPRs.
template <typename Number>
class Metered final : public bus::Numbered<Number> {
public:
    Metered(std::shared_ptr<bus::Numbered<Number>> registers, WriteBudget& budget)
        : registers_(std::move(registers)), budget_(budget) {}

    std::uint64_t read(Number reg) override { return registers_->read(reg); }
    void write(Number reg, std::uint64_t value) override {
        budget_.spend([&] { registers_->write(reg, value); });
    }
    bool reaches(Number reg) const override { return registers_->reaches(reg); }
    InterruptLine* interrupt() override { return registers_->interrupt(); }

private:
    std::shared_ptr<bus::Numbered<Number>> registers_;
    WriteBudget& budget_;
};

}  // namespace perfcore
