#pragma once

// Nothing keeps firmware or another tool from writing to a device that we count on. So a driver shows the
// core the registers that steer its counters, and the core notices when one of them changes.

#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include "base/error.hpp"

namespace perfcore {

struct NamedRegister {
    const char* name = "";
    std::uint32_t address = 0;  ///< an offset, or the number of an MSR or SPR

    template <typename Reg>
    static NamedRegister of(const char* name, Reg reg) {
        if constexpr (std::is_enum_v<Reg>) {
            return {name, static_cast<std::uint32_t>(reg)};
        } else {
            return {name, reg.offset};
        }
    }
};

inline std::string format_as(const NamedRegister& reg) {
    return fmt::format("{} at {:#x}", reg.name, reg.address);
}

/// A register that decides what a counter counts, or whether it counts, as it has just been read.
struct Control {
    NamedRegister reg;
    std::uint64_t value = 0;
    /// The bits that matter, none of which the device may change by itself.
    std::uint64_t mask = ~std::uint64_t{0};
    bool all_ones = false;

    template <typename Bus, typename Reg>
    static Control read(Bus& bus, const char* name, Reg reg, std::uint64_t mask = ~std::uint64_t{0}) {
        const auto value = bus.read(reg);
        return {NamedRegister::of(name, reg), value, mask,
                value == std::numeric_limits<decltype(value)>::max()};
    }

    /// Refuses unless the bits that matter are as in `wanted`.
    void require(std::uint64_t wanted) const {
        if (((value ^ wanted) & mask) == 0) return;
        if (all_ones) refuse_all_ones(reg);
        throw Refusal(EIO,
                      "The register {} holds {:#x} where perfcored left {:#x}, so something else has written "
                      "to the device or reset it; stop that, and enable the event again.",
                      format_as(reg), value, (value & ~mask) | (wanted & mask));
    }

    [[noreturn]] static void refuse_all_ones(const NamedRegister& reg) {
        throw Refusal(ENODEV,
                      "The register {} reads all ones, so the device has been removed or has lost power; "
                      "enable the event again once it is back.",
                      format_as(reg));
    }
};

using Controls = std::vector<Control>;

}  // namespace perfcore
