#pragma once

// A window of little-endian, memory-mapped registers, which may be a real device or a model. Each call is
// one aligned access, and throws a Refusal if the device faults.

#include <cstdint>

#include "base/interrupt.hpp"

namespace perfcore::bus {

/// A register's offset in its window. The type is the width, so no access can reach a neighbour.
struct Reg32 {
    std::uint32_t offset = 0;
};
struct Reg64 {
    std::uint32_t offset = 0;
};

class Mmio {
public:
    virtual ~Mmio() = default;

    virtual std::uint32_t read(Reg32 reg) = 0;
    virtual std::uint64_t read(Reg64 reg) = 0;
    virtual void write(Reg32 reg, std::uint32_t value) = 0;
    virtual void write(Reg64 reg, std::uint64_t value) = 0;

    /// Null if this way to the device delivers no interrupt.
    virtual InterruptLine* interrupt() { return nullptr; }
};

/// Reads a running counter that is split over two registers, so that a carry between them cannot tear it.
std::uint64_t read_split(Mmio& mmio, Reg32 high, Reg32 low);

}  // namespace perfcore::bus
