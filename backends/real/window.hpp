#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "backends/real/mapping.hpp"
#include "backends/real/uio.hpp"
#include "base/error.hpp"
#include "core/driver/probe.hpp"

namespace perfcore::real {

/// Registers in mapped memory. Once the device has failed, every access is refused for the same reason.
class MappedWindow final : public bus::Mmio {
public:
    /// Throws if the device is gone. It is asked after a read of zeros or all ones, which is what a missing
    /// device gives, and after each write, which a PCI read also pushes out to the device.
    using Witness = std::function<void()>;

    MappedWindow(Mapping mapping, Window window, std::string path, Witness witness = {},
                 std::unique_ptr<UioInterrupt> interrupt = nullptr);

    std::uint32_t read(bus::Reg32 reg) override;
    std::uint64_t read(bus::Reg64 reg) override;
    void write(bus::Reg32 reg, std::uint32_t value) override;
    void write(bus::Reg64 reg, std::uint64_t value) override;
    InterruptLine* interrupt() override { return interrupt_ ? &interrupt_->line : nullptr; }

private:
    template <typename Word>
    Word load(std::uint32_t offset);
    template <typename Word>
    void store(std::uint32_t offset, Word value);
    void refuse_if_failed();
    void confirm_presence();
    [[noreturn]] void fail(const Refusal& refusal);

    Mapping mapping_;
    Window window_;
    std::string path_;
    Witness witness_;
    std::unique_ptr<UioInterrupt> interrupt_;
    std::optional<Refusal> failure_;
};

}  // namespace perfcore::real
