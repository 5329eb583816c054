#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include <endian.h>

#include "proto/state_names.hpp"

namespace perfcore::proto {
namespace parts {

constexpr std::size_t longest_number = 20;

template <std::size_t Size>
char* put(char* at, const char (&literal)[Size]) {
    std::memcpy(at, literal, Size - 1);
    return at + Size - 1;
}

/// The eight digits of a number below 10^8, one in each byte, the first lowest. Each step halves every
/// lane at once, dividing by a multiplication that is exact for the lane's range.
constexpr std::uint64_t eight_digits(std::uint64_t number) {
    const std::uint64_t fours = (number / 10'000) | (number % 10'000 << 32);
    const std::uint64_t hundreds = (fours * 10'486 >> 20) & 0x0000'007f'0000'007f;
    const std::uint64_t twos = hundreds | ((fours - (hundreds * 100)) << 16);
    const std::uint64_t tens = (twos * 103 >> 10) & 0x000f'000f'000f'000f;
    return tens | ((twos - (tens * 10)) << 8);
}

inline char* put_bytes(char* at, std::uint64_t bytes) {
    bytes = htole64(bytes);
    std::memcpy(at, &bytes, sizeof bytes);
    return at + sizeof bytes;
}

/// It writes eight bytes even for a shorter number. With std::to_chars, digits were over a quarter of the
/// instructions of a long read.
inline char* put(char* at, std::uint64_t number) {
    constexpr std::uint64_t block = 100'000'000;
    constexpr std::uint64_t zeros = 0x3030'3030'3030'3030;
    if (number >= block * block) return std::to_chars(at, at + longest_number, number).ptr;

    const bool has_two_blocks = number >= block;
    const std::uint64_t first = eight_digits(has_two_blocks ? number / block : number);
    const int unwanted = std::min(std::countr_zero(first) / 8, 7);
    at = put_bytes(at, (first | zeros) >> (8 * unwanted)) - unwanted;
    return has_two_blocks ? put_bytes(at, eight_digits(number % block) | zeros) : at;
}

inline char* put(char* at, std::int64_t number) {
    if (number >= 0) return put(at, static_cast<std::uint64_t>(number));
    return std::to_chars(at, at + longest_number, number).ptr;
}

inline char* put(char* at, int number) { return put(at, std::int64_t{number}); }
inline char* put(char* at, Handle handle) { return put(at, static_cast<std::uint64_t>(handle)); }
inline char* put(char* at, State state) { return std::ranges::copy(name_of(state), at).out; }
inline char* put(char* at, Nanoseconds time) { return put(at, time.count()); }
inline char* put(char* at, const std::optional<std::uint64_t>& number) {
    return number ? put(at, *number) : put(at, "null");
}

}  // namespace parts

/// Appends string literals and numbers. This is the hottest code of a long read.
template <typename... Parts>
void append(std::string& text, const Parts&... each) {
    std::array<char, (std::max(sizeof(Parts), parts::longest_number) + ...)> buffer;
    char* end = buffer.data();
    ((end = parts::put(end, each)), ...);
    text.append(buffer.data(), static_cast<std::size_t>(end - buffer.data()));
}

}  // namespace perfcore::proto
