// What gives way when there is more to do than one loop can. scripts/bench measures how long anyone waits.

#include <csignal>
#include <map>
#include <set>
#include <thread>

#include <fmt/ranges.h>

#include "tests/support/catch.hpp"
#include "tests/support/cpu_rig.hpp"

namespace perfcore::testing {
namespace {

/// Sends all requests at once, and returns the results.
std::vector<Json> call_each(Wire& wire, const std::string& method, const std::vector<Json>& params) {
    std::string lines;
    for (const Json& each : params) lines += request_line(method, each);
    const std::jthread sender([&] { wire.send(lines); });
    std::vector<Json> results;
    while (results.size() < params.size()) results.push_back(wire.receive().at("result"));
    return results;
}

Json finding_of_kind(Wire& wire, const std::string& kind) {
    for (const Json& finding : wire.call("status").value("findings", Json::array())) {
        if (finding["kind"] == kind) return finding;
    }
    return nullptr;
}

}  // namespace

TEST_CASE("On 1,024 CPUs rotation slows and says so, and stat prints every interval", "[perfcore]") {
    constexpr std::size_t cpus = 1024;
    Connected rig({generic_with_cpus(cpus), cpu_policy("counters = 2\nmux_interval = '1ms'"), false});
    Words events;
    for (int event = 1; event <= 3; ++event) events.push_back(raw_event(event));
    Process stat(rig.perfcore(
        {"stat", "-a", "-A", "-x;", "-I", "1000", "-e", fmt::to_string(fmt::join(events, ","))}));
    wait_until([&] { return has_text("cannot keep up with the ticks of emu_cpu").match(rig.log()); },
               "the warning");
    CHECK(finding_of_kind(rig, "slow_rotation")["subject"] == "emu_cpu");
    const std::uint64_t rotations = rig.stats("emu_cpu")["rotations"];
    wait_until([&] { return rig.stats("emu_cpu")["rotations"] > rotations + (3 * cpus); }, "more rotations");

    const auto rows = rows_in(stat.stop(SIGINT).err);
    CHECK(rows.size() >= 3 * cpus);
    CHECK(rows.size() % (3 * cpus) == 0);
    CHECK(rows.back().at(1) == "CPU1023");
    wait_until([&] { return finding_of_kind(rig, "slow_rotation").is_null(); }, "the finding to end");
}

TEST_CASE("Samples that there is no time for are counted, and other clients get their answers") {
    constexpr std::uint64_t period = 10'000;
    Connected rig({"generic", "", false});
    const Json sampling{{"cpu", 0}, {"sample_period", period}, {"disabled", true}};
    const Handle leader = rig.open("cpu-clock", sampling);
    for (int i = 1; i < 30; ++i)
        rig.open("cpu-clock", {{"cpu", 0}, {"sample_period", period}, {"leader", leader}});
    rig.call("enable", {{"handle", leader}});
    Wire other = rig.connect();
    for (int i = 0; i < 2000; ++i) other.call("hello");
    rig.call("disable", {{"handle", leader}});
    const std::uint64_t periods = rig.value(leader) / period;
    rig.close(leader);

    std::uint64_t sent = 0;
    std::uint64_t lost = 0;
    for (const Json& message : rig.notifications) {
        if (message["params"]["handle"] != leader) continue;
        message["method"] == "lost" ? lost += message["params"]["samples"].get<std::uint64_t>() : ++sent;
    }
    CHECK(lost > 0);
    CHECK(sent + lost == periods);
}

TEST_CASE("Long readings, long answers and samples on one connection are whole lines") {
    Connected rig({"generic", "", false});
    Handles handles;
    for (const Json& result :
         call_each(rig, "open", std::vector(3000, Json{{"event", "cycles"}, {"cpu", 1}})))
        handles.push_back(result["handle"]);
    rig.open("cpu-clock", {{"cpu", 0}, {"sample_period", 1'000'000}});
    rig.call("subscribe", {{"handles", handles}, {"interval", 300'000'000}});

    std::map<std::string, std::set<std::size_t>> sizes;
    wait_until(
        [&] {
            sizes["read"].insert(rig.read(handles).size());
            for (const Json& message : std::exchange(rig.notifications, {})) {
                if (message["method"] != "lost")
                    sizes[message["method"]].insert(message["params"]["counts"].size());
            }
            return sizes.size() == 3;
        },
        "a reading and a sample");
    CHECK(sizes == decltype(sizes){{"read", {3000}}, {"reading", {3000}}, {"sample", {1}}});
}

TEST_CASE_METHOD(CpuRig, "A subscription keeps the order of the handles that are left") {
    const Handles handles = crowd(6, {{"cpu", 0}});
    call("subscribe",
         {{"handles", {handles[4], handles[1], handles[4], handles[0], handles[2]}}, {"interval", ms}});
    for (const Handle handle : {handles[4], handles[0], handles[5]}) close(handle);
    advance(1ms);
    const Json counts = take("reading").at(0)["counts"];
    REQUIRE(counts.size() == 2);
    CHECK(counts[0]["handle"] == handles[1]);
    CHECK(counts[1]["handle"] == handles[2]);
}

TEST_CASE("A batch that the worker parses is answered with no further input") {
    Connected rig({"generic"});
    const bool ends_in_newline = GENERATE(true, false);
    rig.send(Json(std::vector(1000, Json::parse(request_line("hello")))).dump() +
             (ends_in_newline ? "\n" : ""));
    if (!ends_in_newline) rig.stop_sending();
    CHECK(rig.receive().size() == 1000);
}

TEST_CASE("A client that hangs up during its long line leaves the daemon serving") {
    Connected rig({"generic"});
    const std::string line = request_line("hello", {{"a", std::vector(100'000, Json::object())}});
    for (int i = 0; i < 3; ++i) rig.connect().send(line);
    rig.send(line);
    CHECK_THAT(verdict_of(rig.receive()), has_text("EINVAL") && has_text("'a'"));
    CHECK(rig.stop(SIGTERM) == 0);
}

}  // namespace perfcore::testing
