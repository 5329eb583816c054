#pragma once

#include <perfcore/plugin.hpp>

std::unique_ptr<perfcore::emulator::Model> make_mailbox_model(const perfcore::Setting& table,
                                                              perfcore::emulator::EmulatedMachine& machine);
