#pragma once

#include <string>

#include "base/error.hpp"

namespace perfcore::testing {

/// "EINVAL: the sentence" if `action` is refused, or else "accepted".
template <typename Error = Refusal, typename Action>
std::string refusal_of(Action&& action) {
    try {
        std::forward<Action>(action)();
    } catch (const Error& refusal) {
        return fmt::format("{}: {}", errno_name(refusal.code()), refusal.what());
    }
    return "accepted";
}

}  // namespace perfcore::testing
