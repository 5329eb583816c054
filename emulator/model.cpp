#include "emulator/model.hpp"

#include "base/error.hpp"

namespace perfcore::emulator {

void Model::fault(const char* access, std::uint32_t address) {
    ++faults_;
    throw Refusal(EIO, "The emulated device accepts no {} at {:#x}; check that the driver matches the model.",
                  access, address);
}

std::uint64_t Model::look_up(const RegisterValues& registers, const char* access, std::uint32_t address) {
    if (!registers.contains(address)) fault(access, address);
    return registers.at(address);
}

void check_rate(std::string_view who, double per_second, double fastest) {
    if (per_second > fastest)
        throw Refusal(EINVAL, "That is faster than {} can count; give at most {:.0f} a second.", who,
                      fastest);
}

}  // namespace perfcore::emulator
