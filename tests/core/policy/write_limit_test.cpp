#include "tests/support/policy_rig.hpp"

namespace perfcore::testing {
namespace {

TEST_CASE("Rotation paces itself to the write limit") {
    const Subject subject = GENERATE(l3c, dmc, emu_cpu);
    const std::string mux = GENERATE("rotate", "spread");
    CAPTURE(subject.pmu, mux);
    Rig rig(subject, subject.policy(mux, shipped_limit, "counters = 4"));
    const Handles six = rig.open_first(6);
    rig.advance(10s);

    const auto writes = rig.writes();
    require_within(shipped_limit, writes);
    CHECK(writes.size() > 600);  // of the 640 that are allowed
    Duration longest_pause{};
    for (std::size_t i = 1; i < writes.size(); ++i)
        longest_pause = std::max(longest_pause, writes[i] - writes[i - 1]);
    CHECK(longest_pause <= 63ms);  // the price of four counters
    CHECK(rig.stat("writes") == writes.size());
    rig.check_steady(six);
}

TEST_CASE("Every limit of a list holds") {
    const Limits limits{{Writes{2}, 10ms}, {Writes{20}, 1s}};
    Rig rig(l3c, l3c.policy("off", limits));
    for (int round = 0; round < 500; ++round) {
        const Handle handle = rig.open(1 + (round % 3));
        rig.advance(4ms);
        rig.close(handle);
    }
    CHECK(busiest_window(rig.writes(), 10ms) == 2);
    CHECK(busiest_window(rig.writes(), 1s) == 20);
}

TEST_CASE("10,000 open and close pairs keep the limit and leave six events their shares") {
    const auto [mux, pinned] = GENERATE(std::pair("rotate", false), std::pair("spread", true));
    CAPTURE(mux, pinned);
    Rig rig(l3c, l3c.policy(mux, shipped_limit));
    const Handles six = rig.open_first(6);
    for (int pair = 1; pair <= 10'000; ++pair) {
        const Handle handle = rig.open(7, {{"pinned", pinned}});
        if (pair % 10 == 0) rig.advance(10ms);
        rig.close(handle);
    }
    require_within(shipped_limit, rig.writes());
    rig.check_steady(six);
}

TEST_CASE("An enable and disable storm keeps the limit and leaves six events their shares") {
    const auto [subject, mux, pinned] =
        GENERATE(std::tuple(l3c, "spread", false), std::tuple(dmc, "rotate", true),
                 std::tuple(emu_cpu, "rotate", false));
    CAPTURE(subject.pmu, mux, pinned);
    Rig rig(subject, subject.policy(mux, shipped_limit, "counters = 4"));
    const Handles six = rig.open_first(6);
    const Handle flicker = rig.open(7, {{"pinned", pinned}});
    for (int round = 0; round < 1000; ++round) {
        rig.advance(7ms);
        rig.disable(flicker);
        rig.advance(3ms);
        rig.enable(flicker);
    }
    require_within(shipped_limit, rig.writes());
    rig.check_steady(six);
    rig.check_exact(rig.read(flicker), 7);
    CHECK(rig.read(flicker)["time_enabled"] == Duration{7s}.count());
}

TEST_CASE("Task switches keep the limit, and no task is given another's counts") {
    Rig rig(emu_cpu, emu_cpu.policy("rotate", shipped_limit));
    for (const int pid : {100, 200}) rig.run_task(pid, -1);
    const Handles first = rig.open_first(2, {{"pid", 100}});
    const Handle second = rig.open(3, {{"pid", 200}});
    for (int round = 0; round < 1000; ++round) {
        rig.run_task(round % 2 == 0 ? 100 : 200, 0);
        rig.advance(3ms);
    }
    require_within(shipped_limit, rig.writes());
    CHECK(rig.stat("deferred") > 0);
    int event = 0;
    for (const Json& count : rig.read(Handles{first[0], first[1], second})) {
        rig.check_exact(count, ++event);
        CHECK(count["time_enabled"] == Duration{1500ms}.count());
        CHECK(count["time_running"] > 0);
    }
}

TEST_CASE("Sampling keeps the limit and accounts for every period") {
    constexpr std::uint64_t period = 2'000'000;  // a millisecond
    Rig rig(emu_cpu, emu_cpu.policy("rotate", shipped_limit));
    const Handle sampling = rig.open(1, {{"sample_period", period}});
    rig.advance(1s);
    rig.disable(sampling);
    const Json count = rig.read(sampling);

    require_within(shipped_limit, rig.writes());
    CHECK(count["value"] == 1000 * period);
    std::uint64_t periods = 0;
    for (const Json& message : rig.notifications) periods += message["params"].value("samples", 1U);
    CHECK(periods == 1000);
}

TEST_CASE("An event that waits for the limit is enabled, not running and not in error") {
    const bool pinned = GENERATE(false, true);
    Rig rig(l3c, "");
    for (int pair = 0; pair < 8; ++pair) rig.close(rig.open(1));
    const Handle waiting = rig.open(2, {{"pinned", pinned}});
    rig.advance(200ms);

    Json count = rig.read(waiting);
    CHECK(count["state"] == "inactive");
    CHECK(count["time_enabled"] == Duration{200ms}.count());
    CHECK(count["time_running"] == 0);
    CHECK(count["scaled"].is_null());
    CHECK_THAT(count["reason"].get<std::string>(), has_text("write limit"));

    rig.advance(100ms);
    count = rig.read(waiting);
    CHECK(count["state"] == "active");
    CHECK(count["time_running"] == Duration{50ms - 1ns}.count());
    rig.check_exact(count, 2);
}

TEST_CASE("A disable that the hardware has yet to follow stops the count at once") {
    Rig rig(l3c, l3c.policy("off", {{Writes{2}, 1s}}));
    const Handles two = rig.open_first(2);
    rig.advance(100ms);
    rig.disable(two[0]);
    rig.advance(100ms);
    CHECK(rig.inspect(l3c.pmu)["registers"]["0xa8"] == "0x8");
    rig.advance(1s);
    CHECK(rig.inspect(l3c.pmu)["registers"]["0xa8"] == "0x0");
    CHECK(rig.read(two[0])["value"] == l3c.per_ns(1) * nanoseconds(100ms));
}

TEST_CASE("A group that no window could start is refused with the remedy") {
    Rig rig(l3c, l3c.policy("off", {{Writes{2}, 10ms}}));
    const Handle leader = rig.open(1, {{"disabled", true}});
    rig.open(2, {{"leader", leader}});
    Json reply = rig.ask("open", {{"event", l3c.event(3)}, {"leader", leader}});
    rig.enable(leader);
    rig.advance(1s);
    const Json why = reply.contains("error") ? reply["error"]["message"] : rig.read(leader)["reason"];
    CHECK_THAT(why.get<std::string>(), has_text("write_limit"));
    require_within({{Writes{2}, 10ms}}, rig.writes());
}

TEST_CASE("CCPI2 reads keep the limit, go stale and catch up") {
    Rig rig(ccpi2, "");
    const Handles three = rig.open_first(3);
    std::array<int, 3> fresh{};
    for (int round = 1; round <= 1000; ++round) {
        rig.advance(2ms);
        const Json counts = rig.read(three);
        for (std::size_t i = 0; i < 3; ++i) {
            rig.check_exact(counts[i], static_cast<int>(i) + 1);
            const bool up_to_date = counts[i]["time_running"] == Duration{round * 2ms}.count();
            REQUIRE(is_stale(counts[i]) != up_to_date);
            REQUIRE(counts[i]["time_enabled"] == Duration{round * 2ms}.count());
            REQUIRE(counts[i]["scaled"] == ccpi2.per_ns(static_cast<int>(i) + 1) * nanoseconds(round * 2ms));
            if (up_to_date) ++fresh.at(i);
        }
    }
    require_within(shipped_limit, rig.writes());
    CHECK(std::ranges::max(fresh) < 100);
    for (const Json& count : rig.read(three)) CHECK(count["time_running"] > Duration{1700ms}.count());

    rig.advance(1s);
    for (const Json& count : rig.read(three)) {
        CHECK_FALSE(is_stale(count));
        CHECK(count["time_running"] == Duration{3s}.count());
    }
}

TEST_CASE("A stretch of CCPI2 that cannot be attributed is left out of count and running time") {
    Rig rig(ccpi2, "");
    const Handle witness = rig.open(1);
    const Handle sharer = rig.open(1);
    const Handle alone = rig.open(2);
    do rig.advance(1ms);
    while (!is_stale(rig.read(witness)));
    const Json last_seen = rig.read(witness);
    rig.advance(10ms);
    const auto blind_at = last_seen["time_enabled"].get<std::int64_t>() + Duration{10ms}.count();
    const auto one_second = Duration{1s}.count();

    SECTION("a disable") {
        for (const Handle handle : {sharer, alone}) rig.disable(handle);
        rig.advance(1s);
        for (const auto& [handle, event] : {std::pair(sharer, 1), std::pair(alone, 2)}) {
            const Json count = rig.read(handle);
            rig.check_exact(count, event);
            CHECK(count["time_enabled"] == blind_at);
            CHECK(count["time_running"] < blind_at);
        }
    }
    SECTION("a reset") {
        rig.reset(sharer);
        CHECK(rig.read(sharer)["value"] == 0);
        rig.advance(1s);
        const Json count = rig.read(sharer);
        const auto ran =
            count["time_running"].get<std::uint64_t>() - last_seen["time_running"].get<std::uint64_t>();
        CHECK(count["value"] == ccpi2.per_ns(1) * ran);
        CHECK(count["scaled"] == ccpi2.per_ns(1) * nanoseconds(1s));
    }
    SECTION("a join") {
        const Handle late = rig.open(1);
        CHECK(rig.read(late)["scaled"].is_null());
        rig.advance(1s);
        const Json count = rig.read(late);
        rig.check_exact(count, 1);
        CHECK(count["time_enabled"] == one_second);
        CHECK(count["scaled"] == ccpi2.per_ns(1) * nanoseconds(1s));
    }
    rig.check_exact(rig.read(witness), 1);
    CHECK(rig.read(witness)["time_running"] == blind_at + one_second);
    require_within(shipped_limit, rig.writes());
}

TEST_CASE("A storm of CCPI2 reads does not stop rotation") {
    Rig rig(ccpi2, ccpi2.policy("spread", shipped_limit));
    const Handles ten = rig.open_first(10);
    for (int round = 0; round < 400; ++round) {
        rig.advance(10ms);
        rig.read(ten);
    }
    int event = 0;
    for (const Json& count : rig.read(ten)) {
        rig.check_exact(count, ++event);
        CHECK(share_of(count) > 0.3);
    }
    require_within(shipped_limit, rig.writes());
}

TEST_CASE("The limit holds on the real clock") {
    const Limits limit{{Writes{6}, 20ms}};
    const Subject subject = GENERATE(l3c, ccpi2);
    Rig rig(subject, subject.policy("spread", limit, "counters = 4"), false);
    const Handles six = rig.open_first(6);
    wait_until(
        [&] {
            rig.close(rig.open(7, {{"pinned", true}}));
            const Json counts = rig.read(six);
            const auto has_run = [](const Json& count) { return count["time_running"] > 0; };
            return rig.stat("writes") > 120 && std::ranges::all_of(counts, has_run);
        },
        "twenty windows of writes, and every event to run");
    require_within(limit, rig.writes());
}

TEST_CASE("Another client's storm cannot cost a CCPI2 event the long stretch since its last reading") {
    const bool churns = GENERATE(true, false);
    Rig rig(ccpi2, "");
    const Handle quiet = rig.open(1);
    const Handle noisy = rig.open(2);
    rig.advance(10s);
    for (int round = 0; round < 20; ++round) {
        rig.advance(1ms);
        if (churns) rig.close(rig.open(3));
        if (!churns) rig.read(noisy);
    }
    rig.disable(quiet);
    rig.check_exact(rig.read(quiet), 1);
    CHECK(rig.read(quiet)["time_running"] >= Duration{10s}.count());
    require_within(shipped_limit, rig.writes());
}

}  // namespace
}  // namespace perfcore::testing
