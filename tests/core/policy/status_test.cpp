#include <unistd.h>

#include "tests/support/policy_rig.hpp"

namespace perfcore::testing {
namespace {

Finished check_config(const Scratch& folder, const std::string& config) {
    return run_perfcored({"--check", "--emulate", "thunderx2", "--config", folder.write("my.toml", config)});
}

TEST_CASE("status shows the policy, who holds each counter, who waits and the budget") {
    Rig rig(l3c, "");
    CHECK(rig.status()["instances"].empty());
    rig.open_first(5);
    rig.open(2);

    const Json status = rig.status();
    CHECK(status["policy"] == R"({"mux":"off", "mux_interval":4000000, "counters":4, "share":true,
                                  "write_limit":[{"writes":16, "per":250000000}]})"_json);
    CHECK(status["open_events"] == 6);
    const Json& instance = status["instances"].at(0);
    CHECK(instance["budget"] == R"([{"writes":16, "per":250000000, "used":4}])"_json);
    REQUIRE(instance["running"].size() == 4);
    const Json& second = instance["running"][1];
    CHECK(second["event"] == l3c.event(2));
    CHECK(second["counter"] == 1);
    CHECK(second["sharers"] == 2);
    CHECK(second["clients"].at(0)["pid"] == ::getpid());
    CHECK(instance["waiting_groups"] == 1);
    CHECK(instance["waiting"].at(0)["event"] == l3c.event(5));
    CHECK_THAT(instance["waiting"][0]["reason"].get<std::string>(), has_text("multiplexing is off"));

    rig.advance(251ms);
    CHECK(rig.status()["instances"][0]["budget"][0]["used"] == 0);
}

TEST_CASE("stats agree with the model's log") {
    Rig rig(l3c, l3c.policy("rotate", no_limit));
    const Handles six = rig.open_first(6);
    rig.advance(400ms);
    const Json stats = rig.stats(l3c.pmu);
    CHECK(stats["rotations"] == 100);
    CHECK(stats["adds"] == 104);
    CHECK(stats["dels"] == 100);
    CHECK(stats["deferred"] == 0);
    CHECK(stats["writes"] == rig.writes().size());

    rig.read(six);
    CHECK(rig.stat("reads") == stats["reads"].get<std::uint64_t>() + 4);
    CHECK(rig.stats("uncore_l3c_1")["writes"] == 0);
}

TEST_CASE("--check prints each value, its origin and the real speed of rotation") {
    const Scratch folder;
    const auto [status, output, errors] =
        check_config(folder, "[[policy]]\npmu = \"uncore_l3c_0\"\nmux = \"spread\"\n");
    CHECK(status == 0);
    const std::string first = output.substr(0, output.find("uncore_dmc_0"));
    CHECK_THAT(first, Catch::Matchers::Matches(R"([^]*mux +spread +from \S*my.toml:3\n[^]*)"));
    CHECK_THAT(first, Catch::Matchers::Matches(R"([^]*16 per 250ms +from [^\n]*errata.toml:\d+\n[^]*)"));
    CHECK_THAT(first, Catch::Matchers::Matches(R"([^]*mux_interval +4ms +from default\n[^]*)"));
    CHECK_THAT(first, has_text("every 15.625ms, slowed by the write limit"));
    CHECK_THAT(output, has_text("never rotates: multiplexing is off"));
}

TEST_CASE("A limit too small for one event's turn is a configuration error") {
    const Subject block = GENERATE(l3c, dmc, ccpi2);
    const Scratch folder;
    CHECK(check_config(folder, block.policy("off", {{Writes{block.smallest_limit}, 1s}})).status == 0);

    const Limits limits{{Writes{100}, 1s}, {Writes{block.smallest_limit - 1}, 1ms}};
    const auto [status, output, errors] = check_config(folder, block.policy("off", limits));
    CHECK(status == 1);
    CHECK_THAT(errors, has_text("my.toml:4") && has_text(block.pmu) && has_text("raise writes"));
}

}  // namespace
}  // namespace perfcore::testing
