#include "tests/support/host_rig.hpp"

namespace perfcore::testing {

TEST_CASE_METHOD(FakeHost, "A group starts and stops with one call, and pays for each member") {
    const Opened leader = host->open("uncore_imc_0/event=1/");
    const Opened sibling = host->open("uncore_imc_0/event=2/", {}, &leader);
    PmuInstance& instance = *leader.instance;
    const std::vector both{leader.binding(), sibling.binding()};

    CHECK(instance.cost({.stops = both, .starts = {leader.binding()}, .kept = both}) == Writes{3});
    instance.apply({.starts = both});
    clock.advance(1ms);
    instance.apply({.stops = both});
    clock.advance(1ms);

    CHECK(FakeKernel::times_of(kernel.calls, imc) == std::vector{Time{0ms}, Time{1ms}});
    CHECK(instance.meter().total() == Writes{kernel.switches.size()});
    CHECK(leader.count() == 1000);
    CHECK(sibling.count() == 1000);
    CHECK(sibling.read().times->running == 1ms);
}

TEST_CASE_METHOD(FakeHost, "A rotation frees a counter before it takes one") {
    const Opened first = host->open("uncore_imc_0/event=1/");
    const Opened second = host->open("uncore_imc_0/event=2/");
    first.start();
    first.instance->apply({.stops = {first.binding()}, .starts = {second.binding()}});
    REQUIRE(kernel.calls.size() == 3);
    CHECK_FALSE(kernel.calls[1].enable);
    CHECK(kernel.running(imc) == Configs{2});
}

TEST_CASE_METHOD(FakeHost, "A sibling that was not started stays still") {
    const Opened leader = host->open("uncore_imc_0/event=1/");
    Opened sibling = host->open("uncore_imc_0/event=2/", {}, &leader);
    leader.start();
    CHECK(kernel.running(imc) == Configs{1});
    sibling.start();
    CHECK(kernel.running(imc) == Configs{1, 2});
    sibling.stop();
    CHECK(kernel.running(imc) == Configs{1});
    sibling.event.reset();
    CHECK(kernel.events.size() == 1);
}

TEST_CASE_METHOD(FakeHost, "A start may overtake the stop before it") {
    const Opened event = host->open("uncore_imc_0/event=1/");
    event.start();
    event.start();
    event.stop();
    CHECK(kernel.running(imc) == Configs{1});
    event.stop();
    CHECK(kernel.running(imc).empty());
    CHECK(kernel.calls.size() == 2);
}

TEST_CASE_METHOD(FakeHost, "A late sibling from another PMU counts from its start") {
    const Opened leader = host->open("cpu-clock");
    leader.start();
    const Opened late = host->open("sched:sched_switch", {}, &leader);
    clock.advance(1ms);
    late.start();
    clock.advance(2ms);
    CHECK(leader.count() == 3000);
    CHECK(late.count() == 2000);
}

TEST_CASE_METHOD(FakeHost, "A software group keeps its state when a hardware event joins it") {
    const Opened leader = host->open("cpu-clock");
    const Opened on = host->open("page-faults", {.disabled = true}, &leader);
    const Opened off = host->open("context-switches", {}, &leader);
    on.start();
    leader.start();
    const Opened hardware = host->open("uncore_imc_0/event=1/", {.disabled = true}, &leader);
    CHECK(kernel.running(PERF_TYPE_SOFTWARE) == Configs{PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_PAGE_FAULTS});
    CHECK(FakeKernel::times_of(kernel.switches, imc).empty());
}

TEST_CASE_METHOD(FakeHost, "A group is read once in a sweep, unless it is inherited") {
    const bool inherit = GENERATE(false, true);
    kernel.per_second = [](const host::OpenRequest& request) { return 1000 * request.config[0]; };
    const EventAttr attr{.target = host->task(pid), .inherit = inherit};
    const Opened leader = host->open("page-faults", attr);
    const Opened sibling = host->open("context-switches", attr, &leader);
    sibling.start();
    leader.start();
    clock.advance(1s);

    CHECK(leader.read(OperationId{1}).raw == 2000);
    clock.advance(1s);
    CHECK(sibling.read(OperationId{1}).raw == (inherit ? 6000 : 3000));
    CHECK(kernel.reads == (inherit ? 2 : 1));

    leader.stop();
    leader.start();
    CHECK(sibling.read(OperationId{1}).raw == 6000);

    kernel.exit(pid);
    sysfs.remove_task(pid);
    clock.advance(1s);
    CHECK(sibling.count() == 6000);
    CHECK(sibling.event->timeline()->elapsed() == 2s);
}

TEST_CASE_METHOD(FakeHost, "A group whose CPU has gone offline keeps its counts") {
    const Opened leader = host->open("cpu-clock");
    const Opened sibling = host->open("page-faults", {}, &leader);
    sibling.start();
    leader.start();
    clock.advance(1ms);
    kernel.take_offline(0);
    clock.advance(1ms);
    CHECK(sibling.count() == 1000);
    CHECK(sibling.read().times->running == 1ms);
}

TEST_CASE_METHOD(FakeHost, "A pinned event that the kernel cannot place says why, until it is restarted") {
    const Opened event = host->open("uncore_imc_0/event=1/", {.pinned = true});
    event.start();
    kernel.evict_pinned();
    CHECK_THAT(refusal_of([&] { event.read(); }), has_text("could not keep an event of uncore_imc_0"));
    event.stop();
    event.start();
    clock.advance(1ms);
    CHECK(event.count() == 1000);
}

TEST_CASE_METHOD(FakeHost, "A start that fails is paid for and leaves no hold") {
    const Opened event = host->open("uncore_imc_0/event=1/");
    kernel.ioctl_errno = ENODEV;
    CHECK_THAT(refusal_of([&] { event.start(); }), has_text("ENODEV: The kernel could not start"));
    CHECK(event.instance->meter().total() == Writes{1});
    kernel.ioctl_errno = 0;
    event.start();
    event.stop();
    CHECK(kernel.running(imc).empty());
}

struct ClosedLeader : FakeHost {
    /// The leader has run alone for 5 ms and then with `first` for 1 ms. `second` was never started.
    ClosedLeader() {
        leader.start();
        clock.advance(5ms);
        first.start();
        clock.advance(1ms);
        first.event->leave_group();
        second.event->leave_group();
    }

    Opened leader = host->open("uncore_imc_0/event=1/");
    Opened first = host->open("uncore_imc_0/event=2/", {}, &leader);
    Opened second = host->open("cpu-clock", {}, &leader);
};

TEST_CASE_METHOD(ClosedLeader, "Orphans keep their descriptors and run alone, with times that do not jump") {
    const Reading before = first.read();
    leader.instance->apply({.stops = {leader.binding(), first.binding()}});
    if (GENERATE(false, true)) leader.event.reset();
    clock.advance(1ms);
    CHECK(kernel.running(imc).empty());

    first.start();
    CHECK(first.read().times->enabled == before.times->enabled);
    clock.advance(2ms);
    CHECK(first.count() == 3000);
    CHECK(first.read().times->running == before.times->running + 2ms);
    CHECK(second.count() == 0);

    second.start();
    first.stop();
    clock.advance(1ms);
    CHECK(second.count() == 1000);
    CHECK(kernel.opens == 3);
    CHECK(kernel.events.size() == 2);
}

TEST_CASE_METHOD(ClosedLeader, "An orphan that starts early does not stop its old group unpaid") {
    const auto switches = [&] { return FakeKernel::times_of(kernel.switches, imc).size(); };
    const auto before = switches();
    second.start();
    clock.advance(1ms);
    CHECK(switches() == before);
    CHECK_THAT(refusal_of([&] { host->open("cpu-clock", {}, &second); }), has_text("EBUSY"));

    leader.instance->apply({.stops = {leader.binding(), first.binding()}});
    clock.advance(1ms);
    CHECK(switches() == before + 2);
    CHECK(second.count() == 2000);
}

TEST_CASE_METHOD(ClosedLeader, "An orphan can lead a new group before its first start") {
    leader.instance->apply({.stops = {leader.binding(), first.binding()}});
    const Opened newcomer = host->open("uncore_imc_0/event=3/", {}, &second);
    clock.advance(1ms);
    CHECK(kernel.running(imc).empty());
    CHECK(second.count() == 0);
    newcomer.start();
    second.start();
    CHECK(kernel.running(imc) == Configs{3});
}

TEST_CASE_METHOD(FakeHost, "A stopped group can be destroyed leader first") {
    Opened leader = host->open("uncore_imc_0/event=1/");
    Opened sibling = host->open("uncore_imc_0/event=2/", {}, &leader);
    leader.event.reset();
    sibling.event.reset();
    CHECK(kernel.events.empty());
    CHECK(kernel.switches.empty());
}

}  // namespace perfcore::testing
