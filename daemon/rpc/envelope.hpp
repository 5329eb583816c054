#pragma once

// What JSON-RPC 2.0 puts around a method's parameters and its result. No text here ends with a newline.

#include <string>
#include <string_view>

#include "daemon/rpc/params.hpp"

namespace perfcore::daemon {

/// The members of a parsed request, which must outlive this. A member that is missing reads as null.
struct Request {
    explicit Request(const Json& message);

    const Json& id;  ///< null also if it has a type that JSON-RPC does not allow
    const Json& method;
    const Json& params;
    bool is_well_formed;
    /// A well-formed request with no id gets no answer, even if it is refused.
    bool wants_answer;
};

/// `result` is JSON. It can be many megabytes long, so the answer is made in its buffer.
std::string result_text(const Json& id, std::string result);
std::string error_text(const Json& id, const Refusal& refusal);

}  // namespace perfcore::daemon
