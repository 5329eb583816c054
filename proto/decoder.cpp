#include "proto/decoder.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <simdjson.h>

#include <fmt/format.h>

#include "proto/members.hpp"
#include "proto/state_names.hpp"

namespace perfcore::proto {

PERFCORE_MESSAGE(Failure, PERFCORE_ALWAYS(message, data))
PERFCORE_MESSAGE(Failure::Data, visit("errno", message.errno_name, Presence::sparse);
                 PERFCORE_SPARSE(unsupported))

namespace {

namespace ondemand = simdjson::ondemand;

static_assert(Decoder::padding >= simdjson::SIMDJSON_PADDING);

[[noreturn]] void reject(std::string_view key, std::string_view fault) {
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
[[gnu::flatten]] void decode(ondemand::value json, std::string_view key, Count& count) {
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
    } else if constexpr (std::same_as<T, Handle> || std::same_as<T, SubscriptionId>) {
        value = T{checked(json.get_uint64(), key)};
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

}  // namespace

struct Decoder::Parser {
    ondemand::parser parser;
    ondemand::document document;
    ondemand::object line;
};

Decoder::Decoder() : parser_(std::make_unique<Parser>()) {}
Decoder::~Decoder() = default;

void Decoder::open(std::string_view line) {
    constexpr std::size_t longest_line_to_stay_ready_for = std::size_t{1} << 20;
    if (parser_->parser.capacity() > std::max(2 * line.size(), longest_line_to_stay_ready_for))
        parser_ = std::make_unique<Parser>();
    auto document = parser_->parser.iterate(line, line.size() + padding);
    if (std::move(document).get(parser_->document) != simdjson::SUCCESS ||
        parser_->document.get_object().get(parser_->line) != simdjson::SUCCESS) {
        throw Misshapen("it is not a JSON object");
    }
}

template <typename T>
std::optional<T> Decoder::find(std::string_view key, std::string_view inner) {
    auto json = parser_->line[key];
    if (json.error() == simdjson::NO_SUCH_FIELD) return std::nullopt;
    std::optional<T> value(std::in_place);
    if (inner.empty()) {
        decode(checked(json, key), key, *value);
    } else {
        decode(checked(json[inner], inner), inner, *value);
    }
    return value;
}

template std::optional<std::optional<std::uint64_t>> Decoder::find(std::string_view, std::string_view);
template std::optional<std::uint64_t> Decoder::find(std::string_view, std::string_view);
template std::optional<std::string> Decoder::find(std::string_view, std::string_view);
template std::optional<Verbatim> Decoder::find(std::string_view, std::string_view);
template std::optional<Failure> Decoder::find(std::string_view, std::string_view);
template std::optional<Hello> Decoder::find(std::string_view, std::string_view);
template std::optional<OpenRequest> Decoder::find(std::string_view, std::string_view);
template std::optional<std::vector<Handle>> Decoder::find(std::string_view, std::string_view);
template std::optional<Counts> Decoder::find(std::string_view, std::string_view);
template std::optional<std::vector<Count>> Decoder::find(std::string_view, std::string_view);
template std::optional<Reading> Decoder::find(std::string_view, std::string_view);
template std::optional<Sample> Decoder::find(std::string_view, std::string_view);
template std::optional<Lost> Decoder::find(std::string_view, std::string_view);
template std::optional<std::vector<Pmu>> Decoder::find(std::string_view, std::string_view);
template std::optional<std::vector<Match>> Decoder::find(std::string_view, std::string_view);
template std::optional<std::vector<Cgroup>> Decoder::find(std::string_view, std::string_view);
template std::optional<std::vector<CpuPlace>> Decoder::find(std::string_view, std::string_view);
template std::optional<Machine> Decoder::find(std::string_view, std::string_view);
template std::optional<Status> Decoder::find(std::string_view, std::string_view);
template std::optional<std::map<std::string, PmuStats>> Decoder::find(std::string_view, std::string_view);

}  // namespace perfcore::proto
