#include "emulator/models/models.hpp"

namespace perfcore::emulator {

EmulatedMachine::ModelMaker model_maker(std::vector<ModelType> more) {
    more.insert(more.begin(), {
                                  {"coresight", make_coresight},
                                  {"cxl_cpmu", make_cxl_cpmu},
                                  {"described", make_described},
                                  {"emu_cpu", make_emu_cpu},
                                  {"power", make_power},
                                  {"intel_package", intel_uncore::make_package},
                                  {"intel_imc", intel_uncore::make_client_imc},
                                  {"intel_channel", intel_uncore::make_channel},
                                  {"thunderx2_l3c", make_thunderx2_l3c},
                                  {"thunderx2_dmc", make_thunderx2_dmc},
                                  {"thunderx2_ccpi2", make_thunderx2_ccpi2},
                              });
    return [types = std::move(more)](const Setting& description, EmulatedMachine& machine) {
        return description.at("type").choose_from(types).make(description, machine);
    };
}

}  // namespace perfcore::emulator
