#pragma once

#include <cstdlib>
#include <string>
#include <vector>

namespace perfcore::testing {

/// The seeds of a random test: those that PERFCORE_SEEDS names, as in 17 or 1000-1999, or else the usual
/// range.
inline std::vector<unsigned> seeds(const char* usual) {
    const char* chosen = std::getenv("PERFCORE_SEEDS");
    const std::string range = chosen != nullptr ? chosen : usual;
    std::vector<unsigned> all;
    for (auto seed = std::stoul(range); seed <= std::stoul(range.substr(range.find('-') + 1)); ++seed)
        all.push_back(static_cast<unsigned>(seed));
    return all;
}

}  // namespace perfcore::testing
