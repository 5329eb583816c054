#pragma once

// The 64-bit registers of one CPU that are reached by number. Each call is one access, and throws a Refusal
// if the CPU faults.

#include <cstdint>

#include "base/interrupt.hpp"

namespace perfcore::bus {

template <typename Number>
class Numbered {
public:
    virtual ~Numbered() = default;

    virtual std::uint64_t read(Number reg) = 0;
    virtual void write(Number reg, std::uint64_t value) = 0;
    /// False for a register that this way to the CPU leaves out.
    virtual bool reaches(Number /*reg*/) const { return true; }

    /// Null if this way to the CPU delivers no interrupt.
    virtual InterruptLine* interrupt() { return nullptr; }
};

/// x86's model-specific registers.
enum class Msr : std::uint32_t {};
using Msrs = Numbered<Msr>;

/// POWER's special-purpose registers.
enum class Spr : std::uint32_t {};
using Sprs = Numbered<Spr>;

}  // namespace perfcore::bus
