#pragma once

// Writes the protocol's messages as JSON on one line. A long list of counts is better written by
// counts_text.hpp.

#include <algorithm>

#include <fmt/compile.h>
#include <nlohmann/json.hpp>

#include "proto/members.hpp"
#include "proto/state_names.hpp"

namespace perfcore::proto {

/// Bytes that are not UTF-8, as in a message that quotes a client's, are replaced.
inline std::string text_of(const nlohmann::json& json) {
    return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

template <typename T>
bool is_unset(const T& member) {
    if constexpr (requires { member.empty(); }) {
        return member.empty();
    } else if constexpr (std::constructible_from<bool, T>) {
        return !static_cast<bool>(member);
    } else if constexpr (std::equality_comparable<T>) {
        return member == T{};
    } else {
        return false;
    }
}

/// Ends a list or an object whose items each have a comma after them.
inline void close_with(char bracket, std::string& text) {
    if (text.back() == ',') text.pop_back();
    text += bracket;
}

/// Builds no tree, which for the status of a large machine would take ten times as long.
template <typename T>
void append_json(std::string& text, const T& value) {
    const auto append_item = [&](const auto& item) {
        append_json(text, item);
        text += ',';
    };
    if constexpr (Message<T>) {
        text += '{';
        visit_members(value, [&](const char* key, const auto& member, Presence presence) {
            if (presence == Presence::sparse && is_unset(member)) return;
            text.append(1, '"').append(key).append("\":");
            append_item(member);
        });
        close_with('}', text);
    } else if constexpr (is_list<T> || is_array<T>) {
        text += '[';
        std::ranges::for_each(value, append_item);
        close_with(']', text);
    } else if constexpr (requires { typename T::mapped_type; }) {
        text += '{';
        for (const auto& [key, item] : value) {
            append_json(text, key);
            text += ':';
            append_item(item);
        }
        close_with('}', text);
    } else if constexpr (is_optional<T>) {
        value ? append_json(text, *value) : void(text += "null");
    } else if constexpr (std::same_as<T, std::string>) {
        const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
        std::ranges::all_of(value, is_plain) ? text.append(1, '"').append(value) += '"'
                                             : text += text_of(value);
    } else if constexpr (std::same_as<T, State>) {
        append_json(text, std::string(name_of(value)));
    } else if constexpr (std::same_as<T, Nanoseconds>) {
        append_json(text, value.count());
    } else if constexpr (requires { value.time_since_epoch(); }) {
        append_json(text, value.time_since_epoch());
    } else if constexpr (std::is_enum_v<T>) {
        append_json(text, fmt::underlying(value));
    } else if constexpr (std::integral<T>) {
        text += fmt::format(FMT_COMPILE("{}"), value);
    } else {
        text += text_of(value);
    }
}

template <typename T>
std::string json_of(const T& value) {
    std::string text;
    append_json(text, value);
    return text;
}

/// An object of one member, whose key needs no escaping.
template <typename T>
std::string json_of(const char* key, const T& value) {
    std::string text = fmt::format(FMT_COMPILE(R"({{"{}":)"), key);
    append_json(text, value);
    return text += '}';
}

}  // namespace perfcore::proto
