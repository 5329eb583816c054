#include "proto/json.hpp"

#include "proto/members.hpp"
#include "proto/state_names.hpp"

namespace perfcore::proto {
namespace {

using Json = nlohmann::json;

template <typename T>
bool is_default(const T& value) {
    if constexpr (is_optional<T>) {
        return !value;
    } else if constexpr (is_list<T>) {
        return value.empty();
    } else if constexpr (std::equality_comparable<T>) {
        return value == T{};
    } else {
        return false;
    }
}

template <typename T>
Json encoded(const T& value) {
    if constexpr (Message<T>) {
        Json object = Json::object();
        visit_members(value, [&](const char* key, const auto& member, Presence presence) {
            if (presence == Presence::always || !is_default(member)) object[key] = encoded(member);
        });
        return object;
    } else if constexpr (is_list<T>) {
        Json list = Json::array();
        for (const auto& each : value) list.push_back(encoded(each));
        return list;
    } else if constexpr (is_optional<T>) {
        return value ? encoded(*value) : Json();
    } else if constexpr (std::same_as<T, Nanoseconds>) {
        return value.count();
    } else if constexpr (std::same_as<T, State>) {
        return name_of(value);
    } else if constexpr (std::is_enum_v<T>) {
        return static_cast<std::underlying_type_t<T>>(value);
    } else {
        return value;
    }
}

}  // namespace

std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void to_json(Json& json, const Hello& message) { json = encoded(message); }
void to_json(Json& json, const Pmu& message) { json = encoded(message); }
void to_json(Json& json, const Match& message) { json = encoded(message); }
void to_json(Json& json, const OpenRequest& message) { json = encoded(message); }
void to_json(Json& json, const Count& message) { json = encoded(message); }
void to_json(Json& json, const Counts& message) { json = encoded(message); }
void to_json(Json& json, const PmuStats& message) { json = encoded(message); }
void to_json(Json& json, const PmuStatus& message) { json = encoded(message); }
void to_json(Json& json, const Finding& message) { json = encoded(message); }
void to_json(Json& json, const Status& message) { json = encoded(message); }
void to_json(Json& json, const Reading& message) { json = encoded(message); }
void to_json(Json& json, const Sample& message) { json = encoded(message); }
void to_json(Json& json, const Lost& message) { json = encoded(message); }

}  // namespace perfcore::proto
