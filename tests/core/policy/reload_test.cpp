#include "tests/support/policy_rig.hpp"

namespace perfcore::testing {
namespace {

TEST_CASE("Open events keep their counts across every kind of policy change") {
    const Subject subject = GENERATE(l3c, ccpi2, emu_cpu);
    const std::vector<std::string> configs{
        subject.policy("off", shipped_limit),
        subject.policy("rotate", no_limit),
        subject.policy("spread", {{Writes{5}, 50ms}}, "share = false"),
        subject.policy("rotate", shipped_limit, "counters = 2"),
        subject.policy("spread", no_limit, "mux_interval = \"10ms\""),
        subject.policy("off", no_limit, "share = false"),
    };
    Rig rig(subject, configs.back());
    Handles handles = rig.open_first(5);
    handles.push_back(rig.open(1));
    std::int64_t seconds = 0;
    for (const std::string& config : configs) {
        CAPTURE(config);
        rig.advance(1s);
        ++seconds;
        const Json before = rig.read(handles);
        REQUIRE(rig.daemon().reload(config));
        const Json after = rig.read(handles);
        for (std::size_t i = 0; i < handles.size(); ++i) {
            CAPTURE(before[i], after[i]);
            rig.check_exact(after[i], static_cast<int>(i % 5) + 1);
            CHECK(after[i]["state"] != "error");
            if (is_stale(before[i])) {
                CHECK(after[i]["value"] >= before[i]["value"]);
                continue;
            }
            CHECK(after[i]["value"] == before[i]["value"]);
            CHECK(after[i]["time_enabled"] == seconds * Duration{1s}.count());
        }
    }
}

TEST_CASE("A reload can make an unlimited PMU limited, and unlimited again") {
    Rig rig(emu_cpu, "");
    const Handles clocks{rig.open("cpu-clock"), rig.open("task-clock")};
    rig.advance(1s);
    REQUIRE(rig.daemon().reload("[[policy]]\npmu = \"software\"\ncounters = 1\n"));
    rig.advance(2s);
    REQUIRE(rig.daemon().reload(""));
    rig.advance(1s);
    for (const Json& count : rig.read(clocks)) {
        CHECK(count["value"] == Duration{3s}.count());
        CHECK(count["time_running"] == Duration{3s}.count());
        CHECK(count["scaled"] == Duration{4s}.count());
    }
}

TEST_CASE("A reload starts and stops rotation") {
    Rig rig(l3c, "");
    const Handles six = rig.open_first(6);
    rig.advance(1s);
    REQUIRE(rig.daemon().reload(l3c.policy("rotate", shipped_limit)));
    rig.advance(1s);
    for (const Json& count : rig.read(six)) CHECK(count["time_running"] > 0);

    const std::string running = rig.states(six);
    const std::size_t writes = rig.writes().size();
    REQUIRE(rig.daemon().reload(""));
    rig.advance(1s);
    CHECK(rig.states(six) == running);
    CHECK(rig.writes().size() == writes);
}

TEST_CASE("Reloading does not refill the budget, and a new limit counts earlier writes") {
    Rig rig(l3c, l3c.policy("off", no_limit));
    for (int pair = 0; pair < 10; ++pair) rig.close(rig.open(1));
    for (std::uint64_t round = 0; round < 20; ++round) {
        REQUIRE(rig.daemon().reload(l3c.policy("off", {{Writes{16 - (round % 2)}, 250ms}})));
        for (int pair = 0; pair < 10; ++pair) rig.close(rig.open(1));
        rig.advance(50ms);
    }
    CHECK(rig.writes().size() > 40);
    require_within(shipped_limit, rig.writes(), 20);
}

TEST_CASE("conf.d is read in order after the file beside it, at every reload") {
    Rig rig(l3c, l3c.policy("rotate", shipped_limit, "counters = 3"));
    const Scratch& folder = rig.daemon().folder();
    folder.write("conf.d/10-first.toml", "[[policy]]\npmu = \"uncore_*\"\nmux = \"off\"\nshare = false\n");
    const auto last =
        folder.write("conf.d/20-last.toml", "[[policy]]\npmu = \"*_l3c_0\"\nmux = \"spread\"\n");
    folder.write("conf.d/30-old.toml.bak", "not TOML");
    REQUIRE(rig.daemon().reload());
    const Json policy = rig.status()["policy"];
    CHECK(policy["mux"] == "spread");
    CHECK(policy["share"] == false);
    CHECK(policy["counters"] == 3);

    std::filesystem::remove(last);
    REQUIRE(rig.daemon().reload());
    CHECK(rig.status()["policy"]["mux"] == "off");
}

TEST_CASE("A bad file changes nothing and logs why") {
    const auto [bad, why] = GENERATE(table<std::string, std::string>({
        {"[[policy", "perfcored.toml:6"},
        {dmc.policy("sprad", no_limit), "spread"},
        {dmc.policy("off", no_limit, "countres = 2"), "countres"},
        {ccpi2.policy("off", {{Writes{2}, 1s}}), "raise writes"},
        {"[emulator]\nsockets = [\"0\", \"1\"]\n", "restart"},
    }));
    Rig rig(l3c, "");
    const Handles six = rig.open_first(6);
    const Json policy = rig.status()["policy"];
    CHECK_FALSE(rig.daemon().reload(l3c.policy("rotate", no_limit) + bad));
    CHECK_THAT(rig.daemon().log(), has_text(why));
    rig.advance(1s);
    CHECK(rig.status()["policy"] == policy);
    CHECK(rig.states(six) == "AAAAww");
    CHECK(rig.read(six[0])["value"] == rig.truth(l3c.event(1)));
}

TEST_CASE("A group that a reload leaves too few counters holds up nobody, and runs again after another") {
    const std::string mux = GENERATE("rotate", "spread", "off");
    const Limits limits = GENERATE(no_limit, shipped_limit);
    CAPTURE(mux, limits.size());
    Rig rig(l3c, l3c.policy(mux, limits));
    const Handles group = rig.open_group(1, 3);
    REQUIRE(rig.daemon().reload(l3c.policy(mux, limits, "counters = 2")));
    const Handle single = rig.open(4);
    rig.advance(2s);
    CHECK(rig.states(group) == "www");
    CHECK_THAT(rig.read(group[0])["reason"].get<std::string>(), has_text("too many for the 2 counters"));
    CHECK(share_of(rig.read(single)) > 0.3);

    REQUIRE(rig.daemon().reload(l3c.policy(mux, limits)));
    rig.advance(1s);
    CHECK(rig.states(group) == "AAA");
}

}  // namespace
}  // namespace perfcore::testing
