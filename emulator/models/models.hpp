#pragma once

#include <memory>

#include "base/settings.hpp"
#include "emulator/machine.hpp"
#include "emulator/model.hpp"

namespace perfcore::emulator {

/// Makes the model that the `type` of an entry of `[emulator.models]` names, which is built in or one of
/// `more`.
EmulatedMachine::ModelMaker model_maker(std::vector<ModelType> more = {});

std::unique_ptr<Model> make_coresight(const Setting& description, EmulatedMachine& machine);
std::unique_ptr<Model> make_cxl_cpmu(const Setting& description, EmulatedMachine& machine);
std::unique_ptr<Model> make_described(const Setting& description, EmulatedMachine& machine);
std::unique_ptr<Model> make_emu_cpu(const Setting& description, EmulatedMachine& machine);
std::unique_ptr<Model> make_power(const Setting& description, EmulatedMachine& machine);
std::unique_ptr<Model> make_thunderx2_l3c(const Setting& description, EmulatedMachine& machine);
std::unique_ptr<Model> make_thunderx2_dmc(const Setting& description, EmulatedMachine& machine);
std::unique_ptr<Model> make_thunderx2_ccpi2(const Setting& description, EmulatedMachine& machine);

namespace intel_uncore {
std::unique_ptr<Model> make_package(const Setting& description, EmulatedMachine& machine);
std::unique_ptr<Model> make_client_imc(const Setting& description, EmulatedMachine& machine);
std::unique_ptr<Model> make_channel(const Setting& description, EmulatedMachine& machine);
}  // namespace intel_uncore

}  // namespace perfcore::emulator
