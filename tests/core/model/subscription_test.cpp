#include "tests/support/catch.hpp"
#include "tests/support/cpu_rig.hpp"

namespace perfcore::testing {
namespace {

Json subscribe(Wire& wire, const Handles& handles, Duration interval) {
    return wire.call("subscribe", {{"handles", handles}, {"interval", interval.count()}});
}

Totals interval_of(const Json& reading) { return Totals::of(reading["counts"][0]["interval"]); }

}  // namespace

TEST_CASE("readings come at whole multiples of the interval, however time is stepped") {
    CpuRig rig;
    const Handle event = rig.open("instructions");
    rig.advance(123ns);
    constexpr std::int64_t interval = ms + 7;
    subscribe(rig, {event}, Duration{interval});
    for (int i = 0; i < 100; ++i) rig.advance(2'345'678ns);

    std::int64_t due = 123;
    const auto readings = rig.take("reading");
    CHECK(readings.size() == 234);
    for (const Json& reading : readings) {
        due += interval;
        CHECK(reading["timestamp"].get<std::int64_t>() == due);
        CHECK(reading["missed"].get<int>() == 0);
        CHECK(Totals::of(reading["counts"][0]) == Totals::unbroken(due));
        CHECK(interval_of(reading) == Totals::unbroken(interval));
    }
}

TEST_CASE("under multiplexing each interval is scaled by its own times") {
    CpuRig rig;
    const Handle event = rig.open("instructions");
    rig.crowd(8);
    subscribe(rig, {event}, 50ms);
    std::int64_t counted = 0;
    for (const std::int64_t per_ns : {1, 5, 2}) {
        rig.set_rate("instructions", 1e9 * static_cast<double>(per_ns));
        rig.advance(50ms);
        const Json reading = rig.take("reading").at(0);
        CHECK(interval_of(reading).running < 50 * ms);
        CHECK(reading["counts"][0]["interval"]["scaled"].get<std::int64_t>() == per_ns * 50 * ms);
        counted += interval_of(reading).value;
    }
    CHECK(counted == rig.totals(event).value);
}

TEST_CASE("an interval with no time on a counter has no estimate") {
    CpuRig rig;
    subscribe(rig, {rig.open("instructions")}, 1ms);
    rig.advance(1ms);
    rig.crowd(6, {{"pinned", true}});
    rig.advance(1ms);
    const Json starved = rig.take("reading").at(1);
    CHECK(interval_of(starved) == Totals{0, ms, 0});
    CHECK(starved["counts"][0]["interval"]["scaled"].is_null());
}

TEST_CASE("a reset changes the total and not the interval") {
    CpuRig rig;
    const Handle event = rig.open("instructions");
    subscribe(rig, {event}, 10ms);
    rig.advance(7ms);
    rig.control("reset", event);
    rig.advance(3ms);
    const Json reading = rig.take("reading").at(0);
    CHECK(Totals::of(reading["counts"][0]).value == 3 * ms);
    CHECK(interval_of(reading) == Totals::unbroken(10 * ms));
}

TEST_CASE("the reading after skipped ones says how many, and covers their time") {
    CpuRig rig("[daemon]\nmax_queued_bytes = 4096\n");
    subscribe(rig, {rig.open("instructions")}, 1ms);
    rig.connect().advance(20s);  // while this connection reads nothing
    rig.call("hello");
    rig.advance(1ms);

    std::int64_t beats = 0;
    const auto readings = rig.take("reading");
    for (const Json& reading : readings) {
        const std::int64_t covered = 1 + reading["missed"].get<std::int64_t>();
        CHECK(interval_of(reading) == Totals::unbroken(covered * ms));
        beats += covered;
    }
    CHECK(beats == 20'001);
    CHECK(std::ssize(readings) < beats);
}

TEST_CASE("a closed handle drops out of a subscription, which ends with its last") {
    CpuRig rig;
    const Handle leader = rig.open("cycles");
    const Handle member = rig.open("instructions", {{"leader", leader}});
    const Json subscription =
        rig.call("subscribe", {{"handles", Handles{member}}, {"group", true}, {"interval", ms}});
    rig.advance(1500us);
    rig.close(leader);
    rig.advance(1ms);
    rig.close(member);
    rig.advance(5ms);

    const auto readings = rig.take("reading");
    REQUIRE(readings.size() == 2);
    CHECK(readings[0]["counts"].size() == 2);
    CHECK(readings[1]["counts"].size() == 1);
    CHECK(interval_of(readings[1]) == Totals::unbroken(ms));
    CHECK(rig.outcome("unsubscribe", subscription) == "EBADF");
}

TEST_CASE("unsubscribing ends one subscription, and only on its own connection") {
    CpuRig rig;
    const Handle event = rig.open("instructions");
    const Json ending = subscribe(rig, {event}, 1ms);
    const Json staying = subscribe(rig, {event}, 2ms);
    CHECK(rig.connect().outcome("unsubscribe", staying) == "EBADF");
    rig.call("unsubscribe", ending);
    rig.advance(2ms);
    const auto readings = rig.take("reading");
    REQUIRE(readings.size() == 1);
    CHECK(readings[0]["subscription"].get<int>() == staying["subscription"].get<int>());
}

TEST_CASE("a subscription needs open handles and an interval of at least a millisecond") {
    CpuRig rig;
    const Handles events{rig.open("instructions")};
    CHECK(rig.outcome("subscribe", {{"handles", events}, {"interval", ms - 1}}) == "EINVAL");
    CHECK(rig.outcome("subscribe", {{"handles", Handles{}}, {"interval", ms}}) == "EINVAL");
    CHECK(rig.outcome("subscribe", {{"handles", Handles{99}}, {"interval", ms}}) == "EBADF");
}

TEST_CASE("on the real clock no reading is early, and the intervals add up to the totals") {
    Connected rig({.machine = "generic", .manual_clock = false});
    const Handles events{rig.open("instructions")};
    const std::int64_t before = rig.call("read", {{"handles", events}})["timestamp"];
    subscribe(rig, events, 2ms);

    std::int64_t beats = 0;
    std::optional<Totals> previous;
    for (int i = 0; i < 20; ++i) {
        const Json reading = rig.receive().at("params");
        beats += 1 + reading["missed"].get<std::int64_t>();
        CHECK(reading["timestamp"].get<std::int64_t>() >= before + (beats * 2 * ms));
        const Totals totals = Totals::of(reading["counts"][0]);
        if (previous) CHECK(interval_of(reading) == totals - *previous);
        previous = totals;
    }
}

}  // namespace perfcore::testing
