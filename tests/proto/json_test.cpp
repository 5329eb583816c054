#include "proto/json.hpp"

#include <nlohmann/json.hpp>

#include "tests/support/catch.hpp"

namespace perfcore::proto {
namespace {

using nlohmann::json;

template <typename Message>
void check_round_trip(const char* text) {
    const json original = json::parse(text);
    CHECK(json(original.get<Message>()).dump() == original.dump());

    json extended = original;
    extended["from_a_later_release"] = 1;
    CHECK(json(extended.get<Message>()).dump() == original.dump());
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
    CHECK_THROWS_AS(count.get<Count>(), json::exception);
}

}  // namespace
}  // namespace perfcore::proto
