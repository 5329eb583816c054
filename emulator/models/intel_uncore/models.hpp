#pragma once

#include "emulator/machine.hpp"

namespace perfcore::emulator::intel_uncore {

std::unique_ptr<Model> make_package(const Setting& description, EmulatedMachine& machine);
std::unique_ptr<Model> make_client_imc(const Setting& description, EmulatedMachine& machine);
std::unique_ptr<Model> make_channel(const Setting& description, EmulatedMachine& machine);

}  // namespace perfcore::emulator::intel_uncore
