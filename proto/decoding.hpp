#pragma once

// Reads any type that has a PERFCORE_MESSAGE from simdjson's values. It is slow to compile, so the protocol's
// own messages are best read through Decoder.

#include <cstring>
#include <utility>

#include <simdjson.h>

#include <fmt/format.h>

#include "proto/decoded.hpp"
#include "proto/members.hpp"
#include "proto/state_names.hpp"

namespace perfcore::proto {

namespace ondemand = simdjson::ondemand;

[[noreturn]] inline void reject(std::string_view key, std::string_view fault) {
    throw Misshapen(fmt::format("'{}' {}", key, fault));
}

template <typename T>
T checked(simdjson::simdjson_result<T> result, std::string_view key) {
    const simdjson::error_code error = result.error();
    if (error != simdjson::SUCCESS)
        reject(key, error == simdjson::INCORRECT_TYPE ? "has the wrong type" : "is malformed");
    return std::move(result).value_unsafe();
}

template <typename T, typename Wide>
T narrowed(Wide wide, std::string_view key) {
    if (!std::in_range<T>(wide)) reject(key, "is out of range");
    return static_cast<T>(wide);
}

template <typename T>
void decode(ondemand::value json, std::string_view key, T& value);

template <Message T>
void decode_members(ondemand::object object, std::string_view name, T& message) {
    std::uint32_t found = 0;
    for (auto each : object) {
        ondemand::field field = checked(each, name);
        const char* const text = field.key().raw();
        std::uint32_t bit = 1;
        visit_members(
            message, [&]<std::size_t Size>(const char(&key)[Size], auto& member, Presence /*presence*/) {
                if (std::memcmp(text, key, Size - 1) == 0 && text[Size - 1] == '"' && (found & bit) == 0) {
                    decode(field.value(), key, member);
                    found |= bit;
                }
                bit <<= 1;
            });
    }
    visit_members(message, [&]<typename Member>(const char* key, Member& /*member*/, Presence presence) {
        if ((found & 1) == 0 && presence == Presence::always && !is_optional<Member>)
            reject(key, "is missing");
        found >>= 1;
    });
}

// Most of a long read's time in the library is spent here, and inlining saves a fifth of the instructions.
[[gnu::flatten]] inline void decode(ondemand::value json, std::string_view key, Count& count) {
    decode_members(checked(json.get_object(), key), key, count);
}

template <typename T>
void decode(ondemand::value json, std::string_view key, T& value) {
    if constexpr (Message<T>) {
        decode_members(checked(json.get_object(), key), key, value);
    } else if constexpr (is_list<T>) {
        ondemand::array list = checked(json.get_array(), key);
        value.reserve(checked(list.count_elements(), key));  // Growing a long list costs page faults.
        for (auto each : list) decode(checked(each, key), key, value.emplace_back());
    } else if constexpr (is_array<T>) {
        ondemand::array list = checked(json.get_array(), key);
        if (checked(list.count_elements(), key) != value.size()) reject(key, "has the wrong length");
        for (auto item = value.begin(); auto each : list) decode(checked(each, key), key, *item++);
    } else if constexpr (requires { typename T::mapped_type; }) {
        for (auto each : checked(json.get_object(), key)) {
            const std::string name(checked(each.unescaped_key(), key));
            decode(checked(each.value(), name), name, value[name]);
        }
    } else if constexpr (is_optional<T>) {
        if (!json.is_null()) decode(json, key, value.emplace());
    } else if constexpr (std::same_as<T, Verbatim>) {
        value.text = checked(simdjson::to_json_string(json), key);
    } else if constexpr (std::same_as<T, std::string>) {
        value = std::string(checked(json.get_string(), key));
    } else if constexpr (std::same_as<T, State>) {
        value = state_named(checked(json.get_string(), key));
    } else if constexpr (std::same_as<T, Nanoseconds>) {
        value = Nanoseconds{checked(json.get_int64(), key)};
    } else if constexpr (requires { value.time_since_epoch(); }) {
        value = T{Nanoseconds{checked(json.get_int64(), key)}};
    } else if constexpr (std::is_enum_v<T>) {
        std::underlying_type_t<T> number{};
        decode(json, key, number);
        value = T{number};
    } else if constexpr (std::same_as<T, bool>) {
        value = checked(json.get_bool(), key);
    } else if constexpr (std::same_as<T, double>) {
        value = checked(json.get_double(), key);
    } else if constexpr (std::is_signed_v<T>) {
        value = narrowed<T>(checked(json.get_int64(), key), key);
    } else {
        value = narrowed<T>(checked(json.get_uint64(), key), key);
    }
}

}  // namespace perfcore::proto
