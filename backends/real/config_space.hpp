#pragma once

#include <optional>

#include "backends/real/pci_function.hpp"
#include "core/driver/probe.hpp"

namespace perfcore::real {

/// A function's open `config` file. Unlike a mapping, it fails once the function is gone.
class ConfigFile {
public:
    struct CommandAndStatus {
        std::uint16_t command = 0;
        std::uint16_t status = 0;
    };

    ConfigFile(const PciFunction& function, bool read_only);

    const DeviceFile& door() const { return door_; }
    std::uint64_t size() const;
    std::uint32_t read(std::uint32_t offset) const;
    void write(std::uint32_t offset, std::uint32_t value) const;

    /// Refuses a function that has been removed.
    CommandAndStatus state() const;
    /// Also refuses one that does not answer at its BARs.
    void confirm_decoding() const;
    void write_command(std::uint16_t command) const;

private:
    void write_bytes(std::uint32_t offset, std::uint32_t value, std::size_t bytes) const;

    DeviceFile door_;
    FileDescriptor fd_;
};

/// Registers in PCI configuration space, where no access is wider than 32 bits.
class ConfigWindow final : public bus::Mmio {
public:
    ConfigWindow(ConfigFile file, const Window& window);

    std::uint32_t read(bus::Reg32 reg) override;
    std::uint64_t read(bus::Reg64 reg) override { refuse_wide(reg); }
    void write(bus::Reg32 reg, std::uint32_t value) override;
    void write(bus::Reg64 reg, std::uint64_t /*value*/) override { refuse_wide(reg); }

private:
    [[noreturn]] static void refuse_wide(bus::Reg64 reg);

    ConfigFile file_;
    Window window_;
    std::optional<Refusal> removal_;
};

}  // namespace perfcore::real
