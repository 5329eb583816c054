#include "proto/decode.hpp"

#include <algorithm>
#include <bitset>
#include <utility>

#include <fmt/core.h>
#include <simdjson.h>

#include "proto/members.hpp"

namespace perfcore::proto {
namespace {

using simdjson::dom::element;

template <typename T>
T value_as(element json, std::string_view key) {
    T value{};
    if (json.get(value) != simdjson::SUCCESS) throw Misshapen(fmt::format("'{}' has the wrong type", key));
    return value;
}

template <std::integral T>
T integer_as(element json, std::string_view key) {
    const auto wide = value_as<std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>(json, key);
    if (!std::in_range<T>(wide)) throw Misshapen(fmt::format("'{}' is out of range", key));
    return static_cast<T>(wide);
}

// A state from a later release reads as `error`, which no caller takes for a good count.
State state_named(std::string_view name) {
    const auto* found = std::ranges::find(state_names, name);
    return found == state_names.end() ? State::error : static_cast<State>(found - state_names.begin());
}

template <typename T>
void decode(element json, std::string_view key, T& value);

// One pass over the object, since simdjson would search it from the start for each key.
template <Message T>
void decode_members(simdjson::dom::object object, T& message) {
    std::bitset<32> found;
    for (const simdjson::dom::key_value_pair field : object) {
        std::size_t index = 0;
        visit_members(message, [&](std::string_view key, auto& member, Presence /*presence*/) {
            if (key == field.key && !found[index]) {
                decode(field.value, key, member);
                found[index] = true;
            }
            ++index;
        });
    }
    std::size_t index = 0;
    visit_members(message, [&]<typename Member>(const char* key, Member& /*member*/, Presence presence) {
        if (!found[index++] && presence == Presence::always && !is_optional<Member>)
            throw Misshapen(fmt::format("'{}' is missing", key));
    });
}

template <typename T>
void decode(element json, std::string_view key, T& value) {
    if constexpr (Message<T>) {
        decode_members(value_as<simdjson::dom::object>(json, key), value);
    } else if constexpr (is_list<T>) {
        const auto list = value_as<simdjson::dom::array>(json, key);
        value.reserve(list.size());
        for (const element each : list) decode(each, key, value.emplace_back());
    } else if constexpr (requires { typename T::mapped_type; }) {
        for (const auto [name, each] : value_as<simdjson::dom::object>(json, key))
            decode(each, name, value[std::string(name)]);
    } else if constexpr (is_optional<T>) {
        if (!json.is_null()) decode(json, key, value.emplace());
    } else if constexpr (std::same_as<T, std::string>) {
        value = value_as<std::string_view>(json, key);
    } else if constexpr (std::same_as<T, State>) {
        value = state_named(value_as<std::string_view>(json, key));
    } else if constexpr (std::same_as<T, Nanoseconds>) {
        value = Nanoseconds{integer_as<Nanoseconds::rep>(json, key)};
    } else if constexpr (std::is_enum_v<T>) {
        value = T{integer_as<std::underlying_type_t<T>>(json, key)};
    } else if constexpr (std::same_as<T, bool> || std::same_as<T, double>) {
        value = value_as<T>(json, key);
    } else {
        value = integer_as<T>(json, key);
    }
}

}  // namespace

template <typename T>
T decoded(const element& json) {
    T value{};
    decode(json, "the message", value);
    return value;
}

template std::uint64_t decoded(const element&);
template Hello decoded(const element&);
template Pmu decoded(const element&);
template Match decoded(const element&);
template OpenRequest decoded(const element&);
template Count decoded(const element&);
template Counts decoded(const element&);
template PmuStatus decoded(const element&);
template Reading decoded(const element&);
template Sample decoded(const element&);
template Lost decoded(const element&);
template std::vector<Pmu> decoded(const element&);
template std::vector<Match> decoded(const element&);
template std::vector<PmuStatus> decoded(const element&);
template std::map<std::string, PmuStats> decoded(const element&);

}  // namespace perfcore::proto
