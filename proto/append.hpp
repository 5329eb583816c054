#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/state_names.hpp"

namespace perfcore::proto {
namespace parts {

constexpr std::size_t longest_number = 20;

template <std::size_t Size>
char* put(char* at, const char (&literal)[Size]) {
    return std::copy_n(literal, Size - 1, at);
}

char* put(char* at, std::integral auto number) { return std::to_chars(at, at + longest_number, number).ptr; }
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
