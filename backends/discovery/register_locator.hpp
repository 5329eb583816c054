#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfcore::discovery {

/// What CXL's Register Locator capabilities say of a PCI function's register blocks.
struct RegisterLocator {
    struct Entry {
        std::uint32_t low = 0;
        std::uint32_t high = 0;
    };

    /// Those that come before any damage.
    std::vector<Entry> entries;
    /// Why the capabilities cannot be trusted, as a clause.
    std::optional<std::string> damage;
};

/// Walks the extended capabilities in a copy of a function's configuration space.
RegisterLocator read_register_locator(std::string_view config);

}  // namespace perfcore::discovery
