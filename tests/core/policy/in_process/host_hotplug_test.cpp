#include <thread>

#include "tests/support/local_service.hpp"

namespace perfcore::testing {
namespace {

TEST_CASE("When a CPU of the host goes offline, the kernel is asked for its uncore events on another") {
    LocalService host;
    host.start({}, "[[policy]]\npmu = '*'\nwrite_limit = false");
    Event& uncore = host.open(l3c.event(1));
    Event& clock = host.open("cpu-clock");
    const auto set_online = [&](const char* cpus) {
        host.sysfs().set_cpus(cpus, {});
        std::this_thread::sleep_for(11ms);  // the machine looks no more often
        host.core().notice_changes();
    };
    host.clock.advance(1s);
    set_online("1-3");
    host.clock.advance(1s);
    CHECK(host.read(uncore).since_reset().value == 2'000'000);
    CHECK(host.read(clock).state == Count::State::error);
    CHECK(host.read(clock).since_reset().value == 1'000'000);

    CHECK(host.core().online_cpus(host.pmu(l3c.pmu)) == std::vector{Cpu{1}});
    host.open(l3c.event(2));
    CHECK(host.kernel.events.rbegin()->second.request.cpu == 1);

    set_online("0-3");
    const unsigned opens = host.kernel.opens;
    host.core().enable(clock, Reach::event);
    host.clock.advance(1s);
    CHECK(host.kernel.opens == opens + 1);
    CHECK(host.read(clock).since_reset().value == 2'000'000);
}

TEST_CASE("Events that the kernel has dropped unseen are opened again, flagged, and shared by no newcomer") {
    LocalService host;
    host.start({}, "");
    Event& first = host.open("cpu-clock");
    Event& sharer = host.open("cpu-clock");
    host.clock.advance(1s);
    CHECK_FALSE(host.read(first).since_reset().gap);

    for (auto& [fd, event] : host.kernel.events) event.enabled = false;
    host.clock.advance(1s);
    host.read(first);
    Event& newcomer = host.open("cpu-clock");
    host.clock.advance(1s);
    for (Event* event : {&first, &sharer}) {
        CHECK(host.read(*event).since_reset().gap);
        CHECK(host.read(*event).since_reset().value == 2'000'000);
    }
    CHECK(host.read(newcomer).since_reset().value == 1'000'000);
    CHECK_FALSE(host.read(newcomer).since_reset().gap);
    CHECK(host.kernel.events.size() == 1);
}

}  // namespace
}  // namespace perfcore::testing
