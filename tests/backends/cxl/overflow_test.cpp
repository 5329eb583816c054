// Freeze on overflow, whatever the device does at the top of a counter.

#include <array>

#include "tests/support/cxl_rig.hpp"

namespace perfcore::testing {
namespace {

constexpr const char* wraps = "overflow = 'wrap'";
constexpr const char* leaves_three = "overflow = 'residual'\nresidual = 3";
constexpr const char* stops = "overflow = 'stop'";
constexpr double one_per_us = 1e6;

std::string eight_bits(const std::string& overflow, int latency_us) {
    return fmt::format("bits = 8\ninterrupt_latency = '{}us'\n{}", latency_us, overflow);
}

// Two 8-bit counters followed event by event: one gets an event each microsecond, the other each seventh.
struct Reckoning {
    Reckoning(int overflows, int residual, int latency_us) {
        std::array<int, 2> value{};
        while (overflows > 0) {
            ++elapsed_us;
            for (const std::size_t n : {0U, 1U}) {
                if (n == 1 && elapsed_us % 7 != 0) continue;
                ++value[n];
                ++outside_freezes[n];
            }
            if (std::max(value[0], value[1]) < 256 + residual) continue;
            if (value[0] >= 256) --overflows;
            for (int& each : value) each %= 256;
            elapsed_us += latency_us;
        }
    }

    std::int64_t elapsed_us = 0;
    std::array<std::uint64_t, 2> outside_freezes{};
};

}  // namespace

TEST_CASE("An overflow gives the right delta, whether or not a reading comes before its handler") {
    const auto [overflow, previous, next, delta] =
        GENERATE(table<std::string, unsigned, unsigned, unsigned>({{wraps, 0, 0, 256},
                                                                   {wraps, 200, 0, 56},
                                                                   {leaves_three, 200, 3, 59},
                                                                   {leaves_three, 2, 3, 257},
                                                                   {stops, 200, 255, 56},
                                                                   {stops, 0, 255, 256},
                                                                   {stops, 255, 255, 1}}));
    const bool reads_early = GENERATE(false, true);
    CAPTURE(overflow, previous, reads_early);
    CpmuRig rig({.model = eight_bits(overflow, 10)});
    const Handle handle = rig.open_at("ddr_act", one_per_us);
    rig.advance(previous * 1us);
    if (previous != 0) CHECK(rig.value(handle) == previous);

    rig.advance((delta + 5) * 1us);
    CHECK(rig.peek(0xC08) == next);
    CHECK(rig.peek(0x010) == 0x2);
    CHECK(rig.peek(0x018) == 0xF);
    if (reads_early) {
        const Json writes = rig.inspect()["write_times"];
        CHECK(rig.value(handle) == previous + delta);
        CHECK(rig.inspect()["write_times"] == writes);
    }

    rig.advance(5us);
    CHECK(rig.peek(0xC08) == next % 255);
    CHECK(rig.peek(0x010) == 0);
    CHECK(rig.peek(0x018) == 0);
    CHECK(rig.value(handle) == previous + delta);
    rig.advance(20us);
    CHECK(rig.value(handle) == previous + delta + 20);
}

TEST_CASE("A bystander frozen by another's overflow gains no wrap") {
    CpmuRig rig({.model = eight_bits(wraps, 10)});
    rig.open_at("ddr_act", one_per_us);
    rig.advance(166us);
    const Handle bystander = rig.open_at("ddr_pre", one_per_us);
    rig.advance(10us);
    CHECK(rig.value(bystander) == 10);
    rig.advance(90us);
    CHECK(rig.peek(0xC10) == 90);
    CHECK(rig.value(bystander) == 10 + 80);
}

TEST_CASE("Counting goes on after an overflow") {
    CpmuRig rig({.model = eight_bits(GENERATE(wraps, leaves_three, stops), 0)});
    const Handle handle = rig.open_at("ddr_act", one_per_us);
    rig.advance(1256us);
    CHECK(rig.value(handle) == 1256);

    // Several events in the nanosecond of an overflow are not lost either.
    rig.set_rate("ddr_act", 7e9);
    rig.advance(1000ns);
    CHECK(rig.value(handle) == 1256 + 7000);
}

TEST_CASE("A 48-bit counter read at 0xffffffffff00, and then at 5 with its status bit, gained 261") {
    CpmuRig rig({.model = "overflow = 'residual'\nresidual = 5\ninterrupt_latency = '1s'"});
    const Handle handle = rig.open_at("ddr_act", 256e9);
    rig.advance(Duration{0xFF'FFFF'FFFF});
    CHECK(rig.value(handle) == 0xFFFF'FFFF'FF00);
    rig.advance(1ms);
    CHECK(rig.peek(0xC08) == 5);
    CHECK(rig.peek(0x010) == 0x2);
    CHECK(rig.value(handle) == 0xFFFF'FFFF'FF00 + 261);
}

TEST_CASE("A 64-bit counter's overflow wraps the arithmetic") {
    CpmuRig rig({.model = std::string("bits = 64\n") + GENERATE(wraps, leaves_three, stops)});
    const Handle handle = rig.open_at("ddr_act", 1e13);
    for (int day = 0; day < 21; ++day) rig.advance(24h);
    rig.call("reset", {{"handle", handle}});
    rig.advance(24h);
    CHECK(rig.peek(0xC08) < 864'000'000'000'000'000);
    CHECK(rig.value(handle) == 864'000'000'000'000'000);
}

TEST_CASE("10,000 overflows lose only the events that fall within a freeze") {
    const auto [overflow, residual] =
        GENERATE(table<std::string, int>({{wraps, 0}, {leaves_three, 3}, {stops, 0}}));
    const int latency_us = GENERATE(0, 10);
    CAPTURE(overflow, latency_us);
    CpmuRig rig({.model = eight_bits(overflow, latency_us)});
    const Handle busy = rig.open_at("ddr_act", one_per_us);
    // The rate is rounded up, so that each event comes in the very nanosecond of every seventh of the
    // other's.
    const Handle bystander = rig.open_at("ddr_pre", 142'857.142858);

    const Reckoning expected(10'000, residual, latency_us);
    for (std::int64_t left = expected.elapsed_us; left > 0; left -= 9973) {
        rig.advance(std::min<std::int64_t>(left, 9973) * 1us);
        rig.read({busy, bystander});
    }
    CHECK(rig.value(busy) == expected.outside_freezes[0]);
    CHECK(rig.value(bystander) == expected.outside_freezes[1]);
    CHECK(rig.value(busy) >= 10'000ULL * 256);
    const Json count = rig.read(bystander);
    CHECK(count["value"].get<double>() == Approx(count["time_running"].get<double>() / 7000).epsilon(0.01));
    CHECK(count.value("flags", Json()) == (latency_us == 0 ? Json() : Json{"gap"}));
    CHECK(count["margin"] == (latency_us == 0 ? Json(0) : Json()));
    CHECK((rig.value(busy) == rig.truth("ddr_act")) == (latency_us == 0));
    CHECK((rig.value(bystander) == rig.truth("ddr_pre")) == (latency_us == 0));
}

TEST_CASE("Starting another event while an overflow is pending neither loses nor doubles it") {
    const bool holds = GENERATE(true, false);
    CpmuRig rig({.model = eight_bits(GENERATE(wraps, stops), 10) +
                          fmt::format("\nfreezes_disabled_counters = {}", holds)});
    const Handle kept = rig.open_at("ddr_act", one_per_us);
    rig.advance(260us);
    const Handle newcomer = rig.open_at("ddr_pre", one_per_us);
    CHECK(rig.peek(0x010) == 0x2);
    rig.advance(26us);
    CHECK(rig.value(kept) == 256 + 20);
    CHECK(rig.value(newcomer) == (holds ? 20 : 26));
}

TEST_CASE(
    "A counter that changes hands before its handler is unfrozen, and its overflow stays with the old "
    "event") {
    CpmuRig rig({.model = eight_bits(GENERATE(wraps, stops), 10)});
    const Handle old = rig.open_at("ddr_act", one_per_us);
    rig.advance(260us);
    rig.call("disable", {{"handle", old}});
    const Handle next = rig.open_at("ddr_pre", one_per_us);
    CHECK(rig.peek(0x208) == 0x1000000002000702);
    rig.advance(26us);
    CHECK(rig.value(old) == 256);
    CHECK(rig.value(next) == 20);
}

TEST_CASE("A freeze that a write limit prolongs is not running time, so the estimate holds") {
    CpmuRig rig({.model = eight_bits(GENERATE(wraps, stops), 0),
                 .policy = "write_limit = { writes = 12, per = '20ms' }"});
    const Handle handle = rig.open_at("ddr_act", one_per_us);
    rig.advance(1s);
    const Json count = rig.read(handle);
    CHECK(count["value"] > 10'000);
    CHECK(count["time_running"] < 100'000'000);
    // Each run of 256 events starts somewhere between two of them, so its length is off by less than one.
    CHECK(count["scaled"].get<double>() == Approx(1e6).epsilon(1.0 / 256));
}

}  // namespace perfcore::testing
