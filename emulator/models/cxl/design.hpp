#pragma once

#include <cstdint>
#include <vector>

#include "base/settings.hpp"

namespace perfcore::emulator::cxl {

enum class CounterType : std::uint8_t { free_running, fixed, configurable, reserved };

/// What a counter that freezes the block does when it overflows.
enum class Overflow { wrap, residual, stop };

/// All that an emulated CPMU's maker decided.
struct Design {
    struct Capability {
        std::uint32_t group = 0;  ///< the vendor id, then the group id
        std::uint32_t events = 0;
    };
    struct Counter {
        CounterType type = CounterType::configurable;
        std::uint32_t capability = 0;
        std::uint32_t events = 0;
    };

    /// From an entry of `[emulator.models]`.
    explicit Design(const Setting& description);

    std::uint64_t capability_register() const;

    std::vector<Capability> capabilities{
        {0x1E98'0000, 0x1}, {0x1E98'0020, 0x71F}, {0x1E98'8000, 0x7F}, {0xABCD'0001, 0xFF}};
    std::vector<Counter> counters{{CounterType::fixed, 0, 0x1}, {}, {}, {}};
    unsigned bits = 48;
    unsigned filters = 0x1;
    unsigned vector = 3;
    unsigned version = 0;
    bool writable_while_frozen = true;
    bool freeze = true;
    bool interrupt = true;

    Overflow overflow = Overflow::wrap;
    std::uint64_t residual = 0;
    Duration interrupt_latency{};
    bool freezes_disabled_counters = true;
    Duration removed_after = Duration::max();
    double peak_per_second = 0;
};

}  // namespace perfcore::emulator::cxl
