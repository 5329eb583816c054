#pragma once

#include <functional>
#include <ostream>
#include <vector>

#include <fmt/core.h>

#include "core/driver/probe.hpp"

namespace perfcore::testing {

/// Gives a driver one window of registers, and records each access to it.
class TappedBus : public Buses, public bus::Mmio {
public:
    struct Access {
        std::uint32_t offset = 0;
        std::uint64_t value = 0;
        unsigned bits = 32;

        bool operator==(const Access&) const = default;
        friend std::ostream& operator<<(std::ostream& out, const Access& access) {
            return out << fmt::format("{:#x} at {:#x} ({} bits)", access.value, access.offset, access.bits);
        }
    };
    using Accesses = std::vector<Access>;

    /// Must be called before the first access.
    void attach(bus::Mmio& registers) { window_ = &registers; }
    /// The registers themselves, whose use is not recorded.
    bus::Mmio& window() { return *window_; }
    InterruptLine* interrupt() override { return window().interrupt(); }

    std::uint32_t read(bus::Reg32 reg) override { return tap<std::uint32_t>(reg, 32); }
    std::uint64_t read(bus::Reg64 reg) override { return tap<std::uint64_t>(reg, 64); }
    void write(bus::Reg32 reg, std::uint32_t value) override {
        writes.push_back({reg.offset, value, 32});
        window().write(reg, value);
    }
    void write(bus::Reg64 reg, std::uint64_t value) override {
        writes.push_back({reg.offset, value, 64});
        window().write(reg, value);
    }

    Window asked;
    Accesses reads;
    Accesses writes;
    std::function<void(std::uint32_t offset)> before_read;

private:
    std::shared_ptr<bus::Mmio> open_mmio(const Setting& /*bus*/, const Window& wanted) override {
        asked = wanted;
        return {std::shared_ptr<void>(), static_cast<bus::Mmio*>(this)};
    }
    std::shared_ptr<bus::Msrs> open_msrs(const Setting& /*bus*/, Cpu /*cpu*/) override { return nullptr; }
    std::shared_ptr<bus::Sprs> open_sprs(const Setting& /*bus*/, Cpu /*cpu*/) override { return nullptr; }

    template <typename Value, typename Reg>
    Value tap(Reg reg, unsigned bits) {
        if (before_read) before_read(reg.offset);
        const auto value = window().read(reg);
        reads.push_back({reg.offset, value, bits});
        return value;
    }

    bus::Mmio* window_ = nullptr;
};

}  // namespace perfcore::testing
