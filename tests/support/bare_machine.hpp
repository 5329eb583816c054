#pragma once

#include "emulator/models/models.hpp"

namespace perfcore::testing {

using namespace std::chrono_literals;

/// The models of a machine file on a manual clock, with no driver or daemon above them.
struct BareMachine {
    explicit BareMachine(Setting machine_file) : file(std::move(machine_file)) {}

    const Setting& device(std::size_t n = 0) const { return file.tables("device").at(n); }
    /// The model behind the file's nth `[[device]]`.
    emulator::Model& model(std::size_t n = 0) const { return machine.model(device(n).at("bus").at("model")); }

    ManualClock clock;
    Setting file;
    emulator::EmulatedMachine machine{file.at("emulator"), clock, emulator::model_maker()};
};

}  // namespace perfcore::testing
