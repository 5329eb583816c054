#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "daemon/rpc/params.hpp"
#include "daemon/session/session.hpp"

namespace perfcore::daemon {

/// Takes the next part of a long result, so that it can be sent while the rest is being made.
using WriteEarly = std::function<void(std::string_view)>;

struct Method {
    std::vector<std::string> parameters;
    /// Returns null for a result with nothing in it.
    Json (*handle)(Session&, const Params&);
    /// A method has this instead of `handle` if its result can be too large to build as a JSON tree.
    std::string (*handle_as_text)(Session&, const Params&, const WriteEarly&) = nullptr;
};
using Methods = std::map<std::string, Method>;

/// The methods that every daemon has, and those of an emulated machine.
const Methods& counting_methods();
const Methods& emulator_methods();

/// Runs one request and returns its result as JSON, less the parts that went to `write_early`. It
/// throws a Refusal only before the first of those.
std::string call_method(Session& session, const std::string& method, const Json& params,
                        const WriteEarly& write_early);

}  // namespace perfcore::daemon
