#include "core/common/tick_lag.hpp"

#include "tests/support/catch.hpp"

namespace perfcore::testing {

TEST_CASE("Rotation is slow while ticks keep coming late, which is news only once") {
    using namespace std::chrono_literals;
    TickLag lag;
    int reports = 0;
    lag.on_slow = [&](Duration /*interval*/) { ++reports; };
    Time now{};
    const auto tick_for = [&](Duration time, Duration late) {
        for (const Time end = now + time; now < end;)
            lag.note(now += late < 4ms ? 4ms : 4ms + late, 4ms, late);
    };

    tick_for(3s, 3ms);
    tick_for(1ns, 20s);
    CHECK_FALSE(lag.slow_interval(now));
    tick_for(5s, 6ms);
    CHECK(lag.slow_interval(now) == 10ms);
    tick_for(4s, 0ms);
    CHECK_FALSE(lag.slow_interval(now));
    tick_for(5s, 6ms);
    CHECK(reports == 1);
    tick_for(70s, 0ms);
    tick_for(5s, 6ms);
    CHECK(reports == 2);
}

}  // namespace perfcore::testing
