#include "emulator/model.hpp"

#include "core/base/error.hpp"

namespace perfcore::emulator {

void Mmio32::fault(const char* access, std::uint32_t offset) {
    throw Refusal(EIO, "The emulated device accepts no {} at {:#x}; check that the driver matches the model.",
                  access, offset);
}

}  // namespace perfcore::emulator
