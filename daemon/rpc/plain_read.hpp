#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/core.hpp"

namespace perfcore::daemon {

/// A faultless `read` with a whole number for its id. It is the one request that must be fast, so it is
/// recognised without building a tree.
struct PlainRead {
    /// Nothing for any other line, which the general parser then answers or refuses.
    static std::optional<PlainRead> from(std::string_view line);

    std::int64_t id = 0;
    std::vector<std::int64_t> handles;
    Reach reach = Reach::event;
};

}  // namespace perfcore::daemon
