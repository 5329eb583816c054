#include "core/driver/write_budget.hpp"

#include "tests/support/catch.hpp"

namespace perfcore::testing {

using namespace std::chrono_literals;

TEST_CASE("A write budget") {
    ManualClock clock;
    WriteBudget budget(clock);
    const WriteLimit limit{Writes{3}, 100ms};
    budget.set_limits({limit});
    const auto write = [&] { budget.spend([] {}); };

    SECTION("slides: each write frees its own room, just after a whole window") {
        for (int i = 0; i < 3; ++i) {
            write();
            clock.advance(30ms);
        }
        CHECK(budget.used(limit) == Writes{3});
        CHECK(budget.available_at(Writes{1}) == Time{100ms + 1ns});
        CHECK(budget.available_at(Writes{3}) == Time{160ms + 1ns});
    }
    SECTION("saves nothing up while idle") {
        clock.advance(1h);
        for (int i = 0; i < 3; ++i) write();
        CHECK_FALSE(budget.affords(Writes{1}));
    }
    SECTION("that starts spent allows nothing for a window") {
        budget.start_spent();
        clock.advance(100ms);
        CHECK_FALSE(budget.affords(Writes{1}));
        clock.advance(1ns);
        CHECK(budget.affords(Writes{3}));
    }
    SECTION("holds every limit of a list") {
        budget.set_limits({limit, {Writes{4}, 1s}});
        for (int i = 0; i < 4; ++i) {
            write();
            clock.advance(60ms);
        }
        CHECK(budget.capacity() == Writes{3});
        CHECK(budget.available_at(Writes{1}) == Time{1s + 1ns});
    }
    SECTION("forgets no write when the limit changes") {
        budget.set_limits({});
        for (int i = 0; i < 50; ++i) write();
        budget.set_limits({{Writes{10}, 1s}});
        CHECK(budget.available_at(Writes{1}) == Time{1s + 1ns});
    }
    SECTION("times a write when it has ended") {
        for (int i = 0; i < 3; ++i) budget.spend([&] { clock.stall(1ms); });
        CHECK(budget.available_at(Writes{1}) == Time{101ms + 1ns});
    }
}

TEST_CASE("The pace of a change leaves room for whole changes only") {
    CHECK(pace_of({{Writes{16}, 250ms}}, Writes{1}) == 15625us + 1ns);
    CHECK(pace_of({{Writes{16}, 250ms}}, Writes{3}) == 50ms + 1ns);
    CHECK(pace_of({}, Writes{3}) == 0ns);
}

}  // namespace perfcore::testing
