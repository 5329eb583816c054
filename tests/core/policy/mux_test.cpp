#include <random>

#include "tests/support/policy_rig.hpp"

namespace perfcore::testing {
namespace {

TEST_CASE("A tick of rotate moves one event, for at most three writes") {
    const int events = GENERATE(5, 6, 12);
    Rig rig(l3c, l3c.policy("rotate", no_limit));
    const Handles handles = rig.open_first(events);
    std::string expected = "AAAA" + std::string(handles.size() - 4, 'w');
    for (std::uint64_t tick = 1; tick <= 30; ++tick) {
        const std::size_t before = rig.writes().size();
        rig.advance(4ms);
        std::ranges::rotate(expected, expected.end() - 1);
        CHECK(rig.states(handles) == expected);
        CHECK(rig.writes().size() - before <= 3);
        CHECK(rig.stat("rotations") == tick);
    }
}

TEST_CASE("mux_interval sets the tick, and events that fit are left alone") {
    Rig rig(l3c, l3c.policy("rotate", no_limit, "mux_interval = \"50ms\""));
    rig.open_first(4);
    rig.advance(1s);
    CHECK(rig.stat("rotations") == 0);
    CHECK(rig.writes().size() == 4);
    rig.open(5);
    rig.advance(1s);
    CHECK(rig.stat("rotations") == 20);
}

TEST_CASE("With multiplexing off, extra events say why they wait and start oldest first") {
    Rig rig(l3c, "");
    const Handles seven = rig.open_first(7);
    rig.advance(1s);
    CHECK(rig.states(seven) == "AAAAwww");
    const Json extra = rig.read(seven[4]);
    CHECK(extra["value"] == 0);
    CHECK(extra["scaled"].is_null());
    CHECK(extra["margin"].is_null());
    CHECK(extra["time_enabled"] == Duration{1s}.count());
    CHECK_THAT(extra["reason"].get<std::string>(), has_text("multiplexing is off"));

    rig.disable(seven[1]);
    CHECK(rig.states(seven) == "A-AAAww");
    rig.enable(seven[1]);
    CHECK(rig.states(seven) == "AwAAAww");
    rig.disable(seven[1]);
    rig.close(seven[0]);
    CHECK(rig.states({seven[4], seven[5], seven[6]}) == "AAw");
    rig.advance(1s);
    CHECK(rig.read(seven[5])["scaled"] == rig.truth(l3c.event(6)));
    CHECK(rig.stat("rotations") == 0);
}

TEST_CASE("With multiplexing off, a group that does not fit is skipped") {
    Rig rig(l3c, l3c.policy("off", no_limit));
    const Handles three = rig.open_first(3);
    const Handle pair = rig.open(4, {{"disabled", true}});
    rig.open(5, {{"leader", pair}});
    rig.enable(pair);
    const Handle single = rig.open(6);
    CHECK(rig.states({pair, single}) == "wA");
    rig.close(three[0]);
    CHECK(rig.states({pair, single}) == "wA");
    rig.close(three[1]);
    CHECK(rig.states({pair, single}) == "AA");
}

TEST_CASE("With multiplexing off, a running event yields only to a pinned one") {
    Rig rig(l3c, l3c.policy("off", no_limit));
    const Handles five = rig.open_first(5);
    const Handle exclusive = rig.open(6, {{"exclusive", true}});
    rig.advance(1s);
    CHECK(rig.states(five) + rig.states({exclusive}) == "AAAAww");

    const Handle pinned = rig.open(7, {{"pinned", true}});
    CHECK(rig.states(five) + rig.states({pinned}) == "AAAwwA");
    rig.close(pinned);
    CHECK(rig.states(five) == "AAAAw");
}

TEST_CASE("spread gives equal shares in short slices") {
    const int events = GENERATE(5, 6, 8, 12);
    CAPTURE(events);
    Rig rig(l3c, l3c.policy("spread", no_limit));
    const Handles handles = rig.open_first(events);
    int longest_wait = 0;
    for (int tick = 0, wait = 0; tick < 100; ++tick) {
        wait = rig.states({handles[0]}) == "w" ? wait + 1 : 0;
        longest_wait = std::max(longest_wait, wait);
        rig.advance(4ms);
    }
    CHECK(longest_wait < 2 * ((events + 3) / 4));  // from the start of one lap to the end of the next
    rig.advance(9600ms);
    rig.check_steady(handles);
    CHECK(share_of(rig.read(handles[0])) == Approx(4.0 / events).margin(0.005));
}

TEST_CASE("Groups of mixed sizes all get turns, and their members run together") {
    const std::string mux = GENERATE("rotate", "spread");
    const Limits limits = GENERATE(no_limit, shipped_limit);
    CAPTURE(mux, limits.size());
    Rig rig(l3c, l3c.policy(mux, limits));
    const std::vector groups{rig.open_group(1, 4), rig.open_group(5, 7), rig.open_group(8, 9),
                             rig.open_group(10, 10)};
    rig.advance(10s);
    for (const Handles& group : groups) {
        const Json counts = rig.read(group);
        CHECK(share_of(counts[0]) > 0.15);
        for (const Json& count : counts) CHECK(count["time_running"] == counts[0]["time_running"]);
    }
    require_within(limits, rig.writes());
}

TEST_CASE("margin is zero without multiplexing, and unknown until two slices can be compared") {
    Rig rig(l3c, l3c.policy("spread", no_limit));
    const Handles four = rig.open_first(4);
    rig.advance(1s);
    CHECK(rig.read(four[0])["margin"] == 0);

    const Handle fifth = rig.open(5);
    rig.advance(6ms);
    const Json count = rig.read(fifth);
    CHECK(count["scaled"].is_number());
    CHECK(count["margin"].is_null());
}

TEST_CASE("margin follows the unevenness of a rate, and covers the truth") {
    Rig rig(l3c, l3c.policy(GENERATE("rotate", "spread"), no_limit));
    const Handles eight = rig.open_first(8);
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same workload at every run
    for (int tick = 0; tick < 500; ++tick) {
        rig.set_rate(l3c.event(1), 1e6 * static_cast<double>(random() % 1000));
        rig.advance(4ms);
    }
    const Json uneven = rig.read(eight[0]);
    const auto truth = static_cast<double>(rig.truth(l3c.event(1)));
    CHECK(uneven["scaled"].get<double>() == Approx(truth).epsilon(0).margin(uneven["margin"].get<double>()));
    CHECK(uneven["margin"] > 0.01 * truth);
    CHECK(uneven["margin"] < 0.15 * truth);

    const Json even = rig.read(eight[1]);
    CHECK(even["margin"] > 0);
    CHECK(even["margin"] < 1e-6 * even["scaled"].get<double>());

    // Once it has a counter to itself, what is counted after a reset is exact again.
    for (std::size_t i = 4; i < 8; ++i) rig.close(eight[i]);
    rig.reset(eight[0]);
    rig.advance(1s);
    CHECK(rig.read(eight[0])["margin"] == 0);
}

TEST_CASE("With multiplexing off, a group that did not fit gets the counter as soon as it can") {
    Rig rig(l3c, l3c.policy("off", no_limit, "counters = 3"));
    const Handles running = rig.open_group(1, 2);
    const Handles older = rig.open_group(3, 4);
    const Handles newer = rig.open_group(5, 6);
    const Handle single = rig.open(7);
    CHECK(rig.states({running[0], older[0], newer[0], single}) == "AwwA");
    rig.close(single);

    SECTION("when it shrinks") {
        rig.disable(newer[1]);
        CHECK(rig.states({running[0], older[0], newer[0]}) == "AwA");
    }
    SECTION("when a running group does") {
        rig.disable(running[1]);
        CHECK(rig.states({running[0], older[0], newer[0]}) == "AAw");
    }
    SECTION("when the policy allows more") {
        REQUIRE(rig.reload(l3c.policy("off", no_limit)));
        CHECK(rig.states({running[0], older[0], newer[0]}) == "AAw");
    }
}

}  // namespace
}  // namespace perfcore::testing
