#include "emulator/models/models.hpp"

#include <array>

namespace perfcore::emulator {
namespace {

struct ModelType {
    const char* name;
    EmulatedMachine::ModelMaker make;
};

constexpr std::array model_types{
    ModelType{"coresight", make_coresight},
    ModelType{"cxl_cpmu", make_cxl_cpmu},
    ModelType{"described", make_described},
    ModelType{"emu_cpu", make_emu_cpu},
    ModelType{"power", make_power},
    ModelType{"intel_package", intel_uncore::make_package},
    ModelType{"intel_imc", intel_uncore::make_client_imc},
    ModelType{"intel_channel", intel_uncore::make_channel},
    ModelType{"thunderx2_l3c", make_thunderx2_l3c},
    ModelType{"thunderx2_dmc", make_thunderx2_dmc},
    ModelType{"thunderx2_ccpi2", make_thunderx2_ccpi2},
};

}  // namespace

std::unique_ptr<Model> make_model(const Setting& description, EmulatedMachine& machine) {
    std::vector<std::string> names;
    for (const ModelType& type : model_types) names.emplace_back(type.name);
    return model_types[description.at("type").choice(names)].make(description, machine);
}

}  // namespace perfcore::emulator
