#include <sys/resource.h>

#include "tests/support/policy_rig.hpp"

namespace perfcore::testing {
namespace {

std::size_t counters_in_use(Rig& rig) {
    std::size_t used = 0;
    const Json status = rig.status();
    for (const Json& instance : status["instances"]) used += instance["running"].size();
    return used;
}

TEST_CASE("1,000 clients of one event use one counter and one share") {
    rlimit descriptors{};
    REQUIRE(::getrlimit(RLIMIT_NOFILE, &descriptors) == 0);
    descriptors.rlim_cur = descriptors.rlim_max;
    REQUIRE(::setrlimit(RLIMIT_NOFILE, &descriptors) == 0);

    Rig rig(l3c, l3c.policy("rotate", GENERATE(no_limit, shipped_limit)));
    std::vector<std::pair<Wire, Handle>> clients;
    for (int i = 0; i < 1000; ++i) {
        Wire wire = rig.daemon().connect();
        const Handle handle = wire.open(l3c.event(6));
        clients.emplace_back(std::move(wire), handle);
    }
    CHECK(rig.writes().size() == 1);
    CHECK(counters_in_use(rig) == 1);

    const Handles five = rig.open_first(5);
    rig.advance(10s);
    for (const Json& count : rig.read(five)) CHECK(share_of(count) == Approx(2.0 / 3).margin(0.01));
    for (auto& [wire, handle] : clients) {
        const Json count = wire.read(handle);
        REQUIRE(share_of(count) == Approx(2.0 / 3).margin(0.01));
        rig.check_exact(count, 6);
    }
}

TEST_CASE("Nothing that a sharer does shows in another's numbers") {
    const std::string config = l3c.policy("rotate", GENERATE(no_limit, shipped_limit));
    const bool meddler_came_first = GENERATE(false, true);
    Rig undisturbed(l3c, config);
    const Handles expected = undisturbed.open_first(6);

    Rig rig(l3c, config);
    Wire meddler = rig.daemon().connect();
    const Handle early = meddler_came_first ? meddler.open(l3c.event(1)) : 0;
    const Handles six = rig.open_first(6);
    const Handle shared = meddler_came_first ? early : meddler.open(l3c.event(1));
    for (int round = 0; round < 10; ++round) {
        for (const char* method : {"reset", "disable", "reset", "enable"}) {
            for (Rig* each : {&rig, &undisturbed}) each->advance(7ms);
            meddler.call(method, {{"handle", shared}});
            REQUIRE(rig.read(six) == undisturbed.read(expected));
        }
    }
    meddler.close(shared);
    for (Rig* each : {&rig, &undisturbed}) each->advance(1s);
    CHECK(rig.read(six) == undisturbed.read(expected));
    CHECK(rig.writes() == undisturbed.writes());
}

TEST_CASE("A sharer counts from its own open, reset and enable") {
    Rig rig(l3c, "");
    rig.open(1);
    rig.advance(1s);
    const Handle late = rig.open(1);
    rig.advance(10ms);
    CHECK(rig.read(late)["value"] == l3c.per_ns(1) * nanoseconds(10ms));
    rig.reset(late);
    rig.advance(20ms);
    rig.disable(late);
    rig.advance(1s);
    rig.enable(late);
    rig.advance(30ms);
    const Json count = rig.read(late);
    CHECK(count["value"] == l3c.per_ns(1) * nanoseconds(50ms));
    CHECK(count["time_enabled"] == Duration{60ms}.count());
    CHECK(rig.writes().size() == 1);
}

TEST_CASE("A group that changes leaves alone, and shares again when it matches") {
    Rig rig(l3c, l3c.policy("off", no_limit));
    const Handles stays = rig.open_group(1, 2);
    const Handles changes = rig.open_group(1, 2);
    CHECK(counters_in_use(rig) == 2);
    rig.advance(1s);
    rig.disable(changes[1]);
    CHECK(counters_in_use(rig) == 3);
    rig.advance(1s);
    rig.enable(changes[1]);
    CHECK(counters_in_use(rig) == 2);
    rig.advance(1s);

    CHECK(rig.read(stays[0])["value"] == rig.truth(l3c.event(1)));
    CHECK(rig.read(stays[1])["value"] == rig.truth(l3c.event(2)));
    CHECK(rig.read(changes[0])["value"] == rig.truth(l3c.event(1)));
    CHECK(rig.read(changes[1])["value"] == l3c.per_ns(2) * nanoseconds(2s));
}

TEST_CASE("Only events that are alike share") {
    const auto [first, second, counters] = GENERATE(table<const char*, const char*, std::size_t>({
        {R"({})", R"({"cpu":0})", 1},
        {R"({"pid":100})", R"({"pid":100})", 1},
        {R"({"pinned":true})", R"({"pinned":true})", 1},
        {R"({})", R"({"pinned":true})", 2},
        {R"({})", R"({"cpu":1})", 2},
        {R"({})", R"({"pid":100})", 2},
        {R"({})", R"({"exclude":["user"]})", 2},
        {R"({"sample_period":1000000})", R"({"sample_period":1000000})", 2},
        {R"({"pid":100,"inherit":true})", R"({"pid":100,"inherit":true})", 2},
        {R"({"pid":100,"enable_on_exec":true})", R"({"pid":100,"enable_on_exec":true})", 2},
    }));
    CAPTURE(first, second);
    Rig rig(emu_cpu, "");
    rig.run_task(100, 0);
    rig.open(1, Json::parse(first));
    rig.open(1, Json::parse(second));
    CHECK(counters_in_use(rig) == counters);
}

TEST_CASE("Exclusive events never share, and nor does anything with share = false") {
    Rig sharing(l3c, "");
    const Json exclusive{{"exclusive", true}};
    CHECK(sharing.states({sharing.open(1, exclusive), sharing.open(1, exclusive)}) == "Aw");

    Rig apart(l3c, l3c.policy("off", no_limit, "share = false"));
    apart.open(1);
    apart.open(1);
    CHECK(counters_in_use(apart) == 2);
}

}  // namespace
}  // namespace perfcore::testing
