#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

namespace perfcore {

/// The number that is the whole of `text`, if it fits: no prefix, plus sign or spaces. An integer may have a
/// `base` other than 10.
template <typename Number>
std::optional<Number> number_in(std::string_view text, std::same_as<int> auto... base) {
    Number number{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
    if (error != std::errc{} || end != text.end()) return std::nullopt;
    return number;
}

/// The same for one in hexadecimal after 0x.
inline std::optional<std::uint64_t> hexadecimal_in(std::string_view text) {
    return text.starts_with("0x") ? number_in<std::uint64_t>(text.substr(2), 16) : std::nullopt;
}

/// The same for one in either form.
inline std::optional<std::uint64_t> integer_in(std::string_view text) {
    return text.starts_with("0x") ? hexadecimal_in(text) : number_in<std::uint64_t>(text);
}

}  // namespace perfcore
