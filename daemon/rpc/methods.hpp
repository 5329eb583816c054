#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "daemon/rpc/params.hpp"
#include "daemon/rpc/reports.hpp"

namespace perfcore::daemon {

struct Method {
    std::vector<std::string> parameters;
    /// Returns null for a result with nothing in it.
    Json (*handle)(Session&, const Params&);
    /// A method that can take long has this instead. It takes what it needs from the parameters before it
    /// returns, and its steps make the result's text.
    Steps<std::string> (*begin)(Session&, const Params&, const WriteEarly&) = nullptr;
};
using Methods = std::map<std::string, Method>;

/// The methods that every daemon has, and those of an emulated machine.
const Methods& counting_methods();
const Methods& emulator_methods();

/// Makes a request of an EmulationRecord again.
void repeat_on_emulator(Service& service, const EmulationRecord::Request& request);

Json report_registers(Session& session, const Params& params);

/// Begins one request, after which `method` and `params` may go. The steps return its result as JSON, less
/// the parts that went to `write_early`, and throw a Refusal only before the first of those.
Steps<std::string> call_method(Session& session, const std::string& method, const Json& params,
                               const WriteEarly& write_early);

}  // namespace perfcore::daemon
