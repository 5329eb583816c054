#pragma once

// Reads the protocol's messages. Unknown keys are ignored. A key whose value may be null, or is left out at its
// default, may be missing.

#include <stdexcept>

#include "perfcore/messages.hpp"

namespace simdjson::dom {
class element;
}

namespace perfcore::proto {

/// A key is missing, or its value has the wrong type or range.
class Misshapen : public std::runtime_error {
    using runtime_error::runtime_error;
};

/// decode.cpp lists the types that this is defined for.
template <typename T>
T decoded(const simdjson::dom::element& json);

}  // namespace perfcore::proto
