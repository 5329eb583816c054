#include "proto/json.hpp"

#include <nlohmann/json.hpp>

#include "proto/decoder.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/message_trees.hpp"

namespace perfcore::proto {
namespace {

using nlohmann::json;

template <typename Message>
Message read_as(const json& tree) {
    const std::string line = json{{"key", tree}}.dump() + std::string(Decoder::padding, ' ');
    Decoder decoder;
    decoder.open(std::string_view(line).substr(0, line.size() - Decoder::padding));
    return decoder.find<Message>("key").value();
}

// These come only in lists.
template <typename Message>
Message read_listed(const json& tree) {
    return read_as<std::vector<Message>>(json::array({tree})).at(0);
}
template <>
Pmu read_as(const json& tree) {
    return read_listed<Pmu>(tree);
}
template <>
Match read_as(const json& tree) {
    return read_listed<Match>(tree);
}
template <>
PmuStatus read_as(const json& tree) {
    return read_as<Status>({{"pmus", json::array({tree})}}).pmus.at(0);
}
template <>
Count read_as(const json& tree) {
    return read_as<Counts>({{"timestamp", 0}, {"counts", json::array({tree})}}).counts.at(0);
}

template <typename Message>
void check_round_trip(const char* text) {
    const json original = json::parse(text);
    CHECK(json(read_as<Message>(original)).dump() == original.dump());

    json extended = original;
    extended["from_a_later_release"] = 1;
    CHECK(json(read_as<Message>(extended)).dump() == original.dump());
}

TEST_CASE("every key of every message survives a round trip, and unknown keys are ignored") {
    check_round_trip<Hello>(R"({"protocol":1,"version":"1.2","instance":"x","emulated":true})");
    check_round_trip<Pmu>(R"({"name":"p","driver":"d","emulated":true,"uncore":true,"socket":0,"cpus":[0,2],
        "counters":null,"formats":{"event":"config:0-4"},
        "events":[{"name":"e","encoding":"event=1","unit":"MiB","scale":0.5,"description":"text"}],
        "policy":{"mux":"off","mux_interval":4000000,"write_limit":[{"writes":16,"per":250000000}],
                  "counters":2,"share":false}})");
    check_round_trip<Match>(
        R"({"pmu":"p","event":"p/e/","unit":"u","scale":2.0,"emulated":true,"uncore":true,"cpus":[1],"serves":[[1,2]]})");
    check_round_trip<OpenRequest>(R"({"event":"e","cpu":0,"pid":-1,"leader":7,"disabled":true,"pinned":true,
        "exclusive":true,"inherit":true,"enable_on_exec":true,"exclude":["hv"],"sample_period":9})");
    check_round_trip<Reading>(R"({"subscription":1,"timestamp":2,"missed":3,"counts":[{"handle":4,
        "state":"inactive","value":18446744073709551615,"time_enabled":6,"time_running":5,"scaled":7,"margin":0,
        "reason":"why","flags":["stale"],
        "interval":{"value":1,"time_enabled":2,"time_running":0,"scaled":null,"margin":null}}]})");
    check_round_trip<Counts>(R"({"timestamp":1,"counts":[]})");
    check_round_trip<Sample>(
        R"({"handle":1,"timestamp":2,"cpu":3,"pid":4,"period":5,"last":true,"counts":[]})");
    check_round_trip<Lost>(R"({"handle":1,"samples":2,"cause":"throttled"})");
    check_round_trip<PmuStatus>(R"({"name":"p","emulated":true,"open_events":3,
        "policy":{"mux":"rotate","mux_interval":1,"write_limit":[],"counters":null,"share":true},
        "stats":{"adds":1,"dels":2,"reads":3,"rotations":4,"writes":5,"deferred":6},
        "instances":[{"cpu":null,"budget":[{"writes":3,"per":2,"used":1}],"waiting":[],"waiting_groups":4,
            "running":[{"event":"e","cpu":1,"pid":null,"pinned":true,"counter":0,"reason":"","sharers":2,
                        "clients":[{"pid":5,"uid":6}]}]}]})");
    check_round_trip<Status>(
        R"({"pmus":[],"pid":7,"findings":[{"kind":"k","subject":"s","problem":false,"text":"t","remedy":"r"}]})");
}

TEST_CASE("counts and open requests leave out what does not apply") {
    CHECK(json(OpenRequest{.event = "cs"}).dump() == R"({"event":"cs"})");
    CHECK(
        json(Count{}).dump() ==
        R"({"handle":0,"margin":null,"scaled":null,"state":"off","time_enabled":0,"time_running":0,"value":0})");
}

TEST_CASE("a missing count is an error and never a zero") {
    json count = Count{};
    count.erase("value");
    CHECK_THROWS_WITH(read_as<Count>(count), "'value' is missing");
    for (const json& wrong : {json(), json(-1), json(0.5), json("1")}) {
        count["value"] = wrong;
        CHECK_THROWS_WITH(read_as<Count>(count), "'value' has the wrong type");
    }
    json sample = Sample{};
    sample["pid"] = 1LL << 32;
    CHECK_THROWS_WITH(read_as<Sample>(sample), "'pid' is out of range");
}

TEST_CASE("a state from a later release reads as an error") {
    json count = Count{.state = State::active};
    count["state"] = "dormant";
    CHECK(read_as<Count>(count).state == State::error);
}

}  // namespace
}  // namespace perfcore::proto
