#pragma once

// What JSON-RPC 2.0 puts around a method's parameters and its result. No text here ends with a newline.

#include <string>

#include <nlohmann/json.hpp>

#include "daemon/rpc/params.hpp"

namespace perfcore::daemon {

/// The members of a parsed request. `method` and `params` refer to it. A member that is missing reads as
/// null.
struct Request {
    explicit Request(const Json& message);

    Json id;  ///< null also if it has a type that JSON-RPC does not allow
    const Json& method;
    const Json& params;
    bool is_well_formed;
    /// A well-formed request with no id gets no answer, even if it is refused.
    bool wants_answer;
};

/// Returns the start of an answer. The result and a closing brace must follow.
std::string result_start(const Json& id);
std::string error_text(const Json& id, const Refusal& refusal);

}  // namespace perfcore::daemon
