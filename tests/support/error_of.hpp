#pragma once

#include <string>

#include "perfcore/client.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::testing {

/// "EINVAL: the sentence" if `action` throws the library's Error, or else "accepted".
template <typename Action>
std::string error_of(Action action) {
    return refusal_of<client::Error>(action);
}

}  // namespace perfcore::testing
