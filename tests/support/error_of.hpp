#pragma once

#include <string>

#include "base/error.hpp"
#include "perfcore/client.hpp"

namespace perfcore::testing {

/// "EINVAL: the sentence" if `action` throws the library's Error, or else "accepted".
template <typename Action>
std::string error_of(Action action) {
    try {
        action();
    } catch (const client::Error& error) {
        return fmt::format("{}: {}", errno_name(error.code()), error.what());
    }
    return "accepted";
}

}  // namespace perfcore::testing
