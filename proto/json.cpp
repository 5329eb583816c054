#include "proto/json.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include <nlohmann/json.hpp>

namespace perfcore::proto {
namespace {

using Json = nlohmann::json;

template <typename T>
Json encoded(const T& value) {
    return value;
}

Json encoded(Nanoseconds time) { return time.count(); }

template <typename T>
Json encoded(const std::optional<T>& value) {
    return value ? encoded(*value) : Json();
}

template <typename T>
void decode(const Json& json, const char* key, T& value) {
    json.at(key).get_to(value);
}

void decode(const Json& json, const char* key, Nanoseconds& time) {
    time = Nanoseconds(json.at(key).get<Nanoseconds::rep>());
}

template <typename T>
void decode(const Json& json, const char* key, std::optional<T>& value) {
    const auto found = json.find(key);
    value = found == json.end() || found->is_null() ? std::nullopt : std::optional(found->get<T>());
}

template <typename T>
bool is_default(const T& value) {
    return value == T{};
}

template <typename T>
bool is_default(const std::optional<T>& value) {
    return !value;
}

template <typename T>
void encode_sparse(Json& json, const char* key, const T& value) {
    if (!is_default(value)) json[key] = encoded(value);
}

template <typename T>
void decode_sparse(const Json& json, const char* key, T& value) {
    value = T{};
    if (json.contains(key)) decode(json, key, value);
}

}  // namespace

// Each member is named once, so its key, its writer and its reader cannot drift apart.
#define PERFCORE_ENCODE(member) json[#member] = encoded(message.member);
#define PERFCORE_DECODE(member) decode(json, #member, message.member);
#define PERFCORE_ENCODE_SPARSE(member) encode_sparse(json, #member, message.member);
#define PERFCORE_DECODE_SPARSE(member) decode_sparse(json, #member, message.member);
#define PERFCORE_EACH(action, ...) NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(action, __VA_ARGS__))

#define PERFCORE_MESSAGE(Type, ...)                                                               \
    void to_json(Json& json, const Type& message) { PERFCORE_EACH(PERFCORE_ENCODE, __VA_ARGS__) } \
    void from_json(const Json& json, Type& message) { PERFCORE_EACH(PERFCORE_DECODE, __VA_ARGS__) }

/// For a message whose members after the list `always` are left out at their defaults.
#define PERFCORE_SPARSE_MESSAGE(Type, always, ...)                                 \
    void to_json(Json& json, const Type& message) {                                \
        always(PERFCORE_ENCODE) PERFCORE_EACH(PERFCORE_ENCODE_SPARSE, __VA_ARGS__) \
    }                                                                              \
    void from_json(const Json& json, Type& message) {                              \
        always(PERFCORE_DECODE) PERFCORE_EACH(PERFCORE_DECODE_SPARSE, __VA_ARGS__) \
    }

PERFCORE_MESSAGE(Hello, protocol, version, instance, emulated)
PERFCORE_MESSAGE(WriteLimit, writes, per)
PERFCORE_MESSAGE(Policy, mux, mux_interval, write_limit, counters, share)
PERFCORE_MESSAGE(NamedEvent, name, encoding, unit, scale, description)

#define PERFCORE_PMU_KEYS(action) \
    PERFCORE_EACH(action, name, driver, emulated, uncore, socket, cpus, counters, formats, events, policy)
PERFCORE_SPARSE_MESSAGE(Pmu, PERFCORE_PMU_KEYS, identifier)

#define PERFCORE_MATCH_KEYS(action) \
    PERFCORE_EACH(action, pmu, event, unit, scale, emulated, uncore, cpus, serves)
PERFCORE_SPARSE_MESSAGE(Match, PERFCORE_MATCH_KEYS, warning, sockets)

#define PERFCORE_OPEN_KEYS(action) action(event)
PERFCORE_SPARSE_MESSAGE(OpenRequest, PERFCORE_OPEN_KEYS, cpu, pid, leader, disabled, pinned, exclusive,
                        inherit, enable_on_exec, exclude, sample_period)

PERFCORE_MESSAGE(IntervalCount, value, time_enabled, time_running, scaled, margin)

#define PERFCORE_COUNT_KEYS(action) \
    PERFCORE_EACH(action, handle, state, value, time_enabled, time_running, scaled, margin)
PERFCORE_SPARSE_MESSAGE(Count, PERFCORE_COUNT_KEYS, reason, flags, interval)

PERFCORE_MESSAGE(Counts, timestamp, counts)
PERFCORE_MESSAGE(PmuStats, adds, dels, reads, rotations, writes, deferred)
PERFCORE_MESSAGE(Peer, pid, uid)
PERFCORE_MESSAGE(EventStatus, event, cpu, pid, pinned, counter, reason, sharers, clients)
PERFCORE_MESSAGE(BudgetStatus, writes, per, used)
PERFCORE_MESSAGE(InstanceStatus, cpu, budget, running, waiting, waiting_groups)
PERFCORE_MESSAGE(PmuStatus, name, emulated, policy, stats, open_events, instances)
PERFCORE_MESSAGE(Reading, subscription, timestamp, missed, counts)
PERFCORE_MESSAGE(Sample, handle, timestamp, cpu, pid, period, last, counts)
PERFCORE_MESSAGE(Lost, handle, samples, cause)

constexpr std::array<std::string_view, 4> state_names{"off", "inactive", "active", "error"};

void to_json(Json& json, const State& message) { json = state_names.at(static_cast<std::size_t>(message)); }

// A state from a later release reads as `error`, which no caller takes for a good count.
void from_json(const Json& json, State& message) {
    const auto* found = std::ranges::find(state_names, json.get_ref<const std::string&>());
    message = found == state_names.end() ? State::error : static_cast<State>(found - state_names.begin());
}

}  // namespace perfcore::proto
