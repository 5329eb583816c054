#pragma once

#include "core/driver/probe.hpp"

namespace perfcore::emu_cpu {

/// The CPU PMU of the `generic` machine, which no silicon has. Its registers are in docs/emulator.md.
DevicePmus probe(const Probe& probe);

}  // namespace perfcore::emu_cpu
