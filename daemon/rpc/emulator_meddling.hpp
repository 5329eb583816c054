#pragma once

#include "daemon/rpc/methods.hpp"

namespace perfcore::daemon {

/// `emulator.access`: one register read or write, behind the back of any driver.
Json access_register(Session& session, const Params& params);

/// `emulator.fault`: something goes wrong with a device or the machine.
Json provoke_fault(Session& session, const Params& params);

/// Refuses a PMU without a model.
emulator::Model& model_of(const Hardware::Entry& entry);

}  // namespace perfcore::daemon
