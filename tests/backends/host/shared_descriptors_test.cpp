// Read pools and shared timelines, on the fake kernel. real_kernel_test.cpp has them on the real one.

#include <deque>

#include "tests/support/host_rig.hpp"

namespace perfcore::testing {

TEST_CASE_METHOD(FakeHost,
                 "A CPU's software events and tracepoints are read together, each from its own start") {
    std::deque<Opened> events;
    std::vector<Reading> at_start;
    for (int i = 0; i < 129; ++i) {
        events.push_back(host->open(i % 2 == 0 ? "page-faults" : "sched:sched_switch"));
        events.back().start();
        at_start.push_back(events.back().read());
        clock.advance(1ms);
    }
    const unsigned reads_before = kernel.reads;
    for (std::size_t i = 0; i < events.size(); ++i) {
        const Reading reading = events[i].read(OperationId{1});
        CHECK(reading.raw - at_start[i].raw == (events.size() - i) * 1000);
        CHECK(reading.times->running - at_start[i].times->running == (events.size() - i) * 1ms);
    }
    CHECK(kernel.reads - reads_before == 3);  // The first event is alone, and the rest fill two pools.
    events.clear();
    CHECK(kernel.events.empty());
}

TEST_CASE_METHOD(FakeHost, "An event that the kernel must schedule by itself is in no pool") {
    const Opened first = host->open("page-faults");
    const auto [event, attr] = GENERATE(table<const char*, EventAttr>(
        {{"uncore_imc_0/event=1/", {}}, {"cs", {.pinned = true}}, {"cs", {.exclusive = true}}}));
    const std::array others{host->open(event, attr), host->open(event, attr)};
    CHECK(kernel.events.size() == 3);
}

TEST_CASE_METHOD(FakeHost,
                 "A pooled event that gains a sibling leads a group of its own, and keeps its count") {
    const Opened first = host->open("page-faults");
    const Opened leader = host->open("cs");
    leader.start();
    clock.advance(2ms);
    const Opened sibling = host->open("uncore_imc_0/event=1/", {}, &leader);
    CHECK(kernel.events.size() == 3);
    sibling.start();
    clock.advance(3ms);
    CHECK(leader.count() == 5000);
    CHECK(leader.read().times->running == 5ms);
    CHECK(sibling.count() == 3000);
}

TEST_CASE_METHOD(FakeHost, "A pool whose CPU has been offline keeps its counts, and takes no new member") {
    const Opened first = host->open("page-faults");
    const Opened before = host->open("cs");
    before.start();
    clock.advance(2ms);
    kernel.take_offline(0);
    const Opened after = host->open("cs");
    after.start();
    clock.advance(3ms);
    CHECK(before.count() == 2000);
    CHECK(after.count() == 3000);
}

TEST_CASE_METHOD(FakeHost, "An event is opened alone if there is no descriptor for a pool") {
    const Opened first = host->open("page-faults");
    kernel.on_open = [&](const auto& /*request*/) { return kernel.events.size() < 2 ? 0 : EMFILE; };
    const Opened second = host->open("cs");
    second.start();
    clock.advance(1ms);
    CHECK(second.count() == 1000);
}

TEST_CASE_METHOD(FakeHost,
                 "Groups share a task's timeline only if it cannot have forked between their opens") {
    const EventAttr inherited{.target = host->task(pid), .inherit = true};
    const Opened first = host->open("cs", inherited);
    CHECK(host->open("sched:sched_switch", inherited).event->timeline() == first.event->timeline());
    CHECK(host->open("cs", {.target = inherited.target}).event->timeline() != first.event->timeline());
    clock.advance(1ns);
    CHECK(host->open("cs", inherited).event->timeline() != first.event->timeline());
}

TEST_CASE_METHOD(FakeHost, "A cgroup's event says that it was dropped when its CPU has been offline") {
    const Ref<Cgroup> cgroup = new Cgroup(CgroupPath("a"), 7);
    cgroup->folder = FileDescriptor(::open("/", O_PATH | O_CLOEXEC));
    const EventAttr attr{.target = {.cpu = Cpu{0}, .cgroup = cgroup}};
    const Opened before = host->open("cs", attr);
    CHECK(host->open("faults", attr).event->timeline() == before.event->timeline());
    CHECK_FALSE(before.read().dropped);
    kernel.take_offline(0);
    CHECK(before.read().dropped);
    const Opened after = host->open("cs", attr);
    CHECK(after.event->timeline() != before.event->timeline());
    CHECK_FALSE(after.read().dropped);
}

}  // namespace perfcore::testing
