#pragma once

#include <cstdint>
#include <limits>

namespace perfcore::real {

/// Addresses, or offsets in a file, with both ends included. By default, all of them.
struct Range {
    std::uint64_t first = 0;
    std::uint64_t last = std::numeric_limits<std::uint64_t>::max();

    static constexpr Range of(std::uint64_t first, std::uint64_t bytes) { return {first, first + bytes - 1}; }

    bool operator==(const Range&) const = default;
    constexpr std::uint64_t bytes() const { return last - first + 1; }
    constexpr bool overlaps(const Range& other) const { return first <= other.last && other.first <= last; }
    constexpr bool contains(const Range& other) const { return first <= other.first && other.last <= last; }
};

}  // namespace perfcore::real
