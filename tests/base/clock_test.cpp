#include "base/clock.hpp"

#include <memory>
#include <string>

#include "tests/support/catch.hpp"

namespace perfcore::testing {

using namespace std::chrono_literals;

TEST_CASE("The manual clock runs each timer at its own deadline, equals in the order of arming") {
    ManualClock clock;
    std::string log;
    const auto note = [&](char name) {
        return [&log, &clock, name] { log += name + std::to_string(clock.now().time_since_epoch().count()); };
    };
    Timer a(clock, note('a'));
    Timer b(clock, note('b'));
    Timer c(clock, note('c'));
    Timer cancelled(clock, note('x'));
    c.arm(Time{7ns});
    b.arm(Time{3ns});
    a.arm(Time{3ns});
    cancelled.arm(Time{1ns});
    cancelled.cancel();

    clock.advance(6ns);
    CHECK(log == "b3a3");
    clock.advance(1ns);
    CHECK(log == "b3a3c7");
    CHECK_FALSE(clock.next_deadline());
}

TEST_CASE("A timer that was due during a stall runs late, once") {
    ManualClock clock;
    std::vector<Time> runs;
    Timer timer(clock, [&] { runs.push_back(clock.now()); });
    timer.arm(Time{1ms});
    clock.stall(5ms);
    CHECK(runs.empty());
    clock.advance(1ms);
    CHECK(runs == std::vector{Time{5ms}});
}

TEST_CASE("A timer may destroy itself") {
    ManualClock clock;
    std::unique_ptr<Timer> timer;
    timer = std::make_unique<Timer>(clock, [&] { timer.reset(); });
    timer->arm(Time{1ns});
    clock.advance(1ns);
    CHECK(timer == nullptr);
}

}  // namespace perfcore::testing
