#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "perfcore/messages.hpp"

namespace perfcore::proto {

/// These are in the order of State.
constexpr std::array<std::string_view, 4> state_names{"off", "inactive", "active", "error"};

constexpr std::string_view name_of(State state) { return state_names.at(static_cast<std::size_t>(state)); }

/// A state from a later release reads as `error`, which no caller takes for a good count.
constexpr State state_named(std::string_view name) {
    const auto* found = std::ranges::find(state_names, name);
    return found == state_names.end() ? State::error : static_cast<State>(found - state_names.begin());
}

}  // namespace perfcore::proto
