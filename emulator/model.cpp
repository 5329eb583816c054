#include "emulator/model.hpp"

#include "base/error.hpp"

namespace perfcore::emulator {

void Model::fault(const char* access, std::uint32_t address) {
    ++faults_;
    throw Refusal(EIO, "The emulated device accepts no {} at {:#x}; check that the driver matches the model.",
                  access, address);
}

}  // namespace perfcore::emulator
