#pragma once

// The protocol's messages as JSON trees. A long list of counts is better written by counts_text.hpp.

#include <nlohmann/json.hpp>

#include "proto/members.hpp"
#include "proto/state_names.hpp"

namespace perfcore::proto {

/// Writes JSON on one line. Bytes that are not UTF-8, as in a message that quotes a client's, are replaced.
inline std::string text_of(const nlohmann::json& json) {
    return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// Without these, nlohmann::json would write each enumeration as a signed number.
inline void to_json(nlohmann::json& json, Handle handle) { json = static_cast<std::uint64_t>(handle); }
inline void to_json(nlohmann::json& json, SubscriptionId id) { json = static_cast<std::uint64_t>(id); }
inline void to_json(nlohmann::json& json, State state) { json = name_of(state); }

/// nlohmann::json finds this by its name, and so converts any message, or a list or map of them.
template <Message T>
void to_json(nlohmann::json& json, const T& message) {
    json = nlohmann::json::object();
    visit_members(message, [&]<typename Member>(const char* key, const Member& member, Presence presence) {
        if constexpr (is_optional<Member>) {
            if (member || presence == Presence::always)
                json[key] = member ? nlohmann::json(*member) : nullptr;
        } else if constexpr (std::same_as<Member, Nanoseconds>) {
            json[key] = member.count();
        } else if (nlohmann::json value = member;
                   presence == Presence::always || value != nlohmann::json(Member{})) {
            json[key] = std::move(value);
        }
    });
}

}  // namespace perfcore::proto
