#include "core/driver/mmio.hpp"

#include "base/error.hpp"

namespace perfcore::bus {

std::uint64_t read_split(Mmio& mmio, Reg32 high, Reg32 low) {
    // A carry comes once in 2^32 events, so a high half that keeps moving is not a counter's.
    constexpr int most_attempts = 100;
    std::uint32_t before = mmio.read(high);
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
        const std::uint32_t bottom = mmio.read(low);
        const std::uint32_t after = mmio.read(high);
        if (after == before) return (std::uint64_t{after} << 32) | bottom;
        before = after;
    }
    throw Refusal(EIO, "The high half of the counter at {:#x} never holds still; check the device's address.",
                  high.offset);
}

}  // namespace perfcore::bus
