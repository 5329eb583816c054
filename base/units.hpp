#pragma once

#include <chrono>
#include <compare>
#include <cstdint>

namespace perfcore {

using Duration = std::chrono::nanoseconds;

/// CLOCK_MONOTONIC on the real clock; time since the start on the manual one.
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;

enum class Cpu : int {};
enum class Pid : int {};

constexpr int format_as(Cpu cpu) { return static_cast<int>(cpu); }
constexpr int format_as(Pid pid) { return static_cast<int>(pid); }

/// A number of register writes: the currency of the write budget.
struct Writes {
    std::uint64_t count = 0;

    constexpr auto operator<=>(const Writes&) const = default;
    constexpr Writes& operator+=(Writes more) {
        count += more.count;
        return *this;
    }
    friend constexpr Writes operator+(Writes a, Writes b) { return a += b; }
    friend constexpr Writes operator*(Writes each, std::uint64_t times) { return {each.count * times}; }
};

__extension__ using Uint128 = unsigned __int128;

/// The low `bits` bits set, for 0 to 64 of them.
constexpr std::uint64_t low_bits(unsigned bits) {
    return bits >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << bits) - 1;
}

constexpr std::uint64_t nanoseconds(Duration duration) {
    return static_cast<std::uint64_t>(duration.count());
}

}  // namespace perfcore
