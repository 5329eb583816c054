#include "tests/support/host_rig.hpp"

namespace perfcore::testing {

struct BeforeExec : FakeHost {
    /// Makes the task exec just before the kernel's next open.
    void exec_during_next_open() {
        kernel.on_open = [this, pending = true](const auto&) mutable {
            if (std::exchange(pending, false)) kernel.exec(pid);
            return 0;
        };
    }
    void exec_and_run(Duration time) {
        kernel.exec(pid);
        clock.advance(time);
    }

    const EventAttr on_exec{
        .target = host->task(pid), .disabled = true, .inherit = true, .enable_on_exec = true};
    const EventAttr in_task{.target = host->task(pid), .inherit = true};
    Opened leader = host->open("page-faults", on_exec);
    std::shared_ptr<TaskTimeline> timeline = leader.event->timeline();
};

TEST_CASE_METHOD(FakeHost, "A task's group shares one timeline, which needs no privilege and never stops") {
    const EventAttr attr{.target = {host->task(pid).task, Cpu{1}}, .inherit = true};
    const Opened leader = host->open("page-faults", attr);
    CHECK(last_request().config[0] == PERF_COUNT_SW_DUMMY);
    CHECK(last_request().exclude == Exclude{.kernel = true, .hv = true});
    CHECK(last_request().cpu == -1);
    CHECK(last_request().inherit);

    const Opened sibling = host->open("task-clock", attr, &leader);
    const auto timeline = leader.event->timeline();
    CHECK(sibling.event->timeline() == timeline);
    CHECK_FALSE(timeline->awaits_exec());
    clock.advance(3ms);
    CHECK(timeline->elapsed() == 3ms);
    kernel.read_errno = EIO;
    CHECK(timeline->elapsed() == 3ms);
}

TEST_CASE_METHOD(BeforeExec, "Only the groups that are placed begin at the exec") {
    const Opened displaced = host->open("context-switches", on_exec);
    const Opened waiting = host->open("task-clock", on_exec);
    displaced.start();
    leader.instance->apply({.stops = {displaced.binding()}, .starts = {leader.binding()}});
    clock.advance(1s);
    CHECK(timeline->awaits_exec());
    CHECK(timeline->elapsed() == 0s);
    CHECK(kernel.switches.empty());

    exec_and_run(1ms);
    CHECK_FALSE(timeline->awaits_exec());
    const unsigned opens = kernel.opens;
    leader.instance->apply({.stops = {leader.binding()}, .starts = {waiting.binding()}});
    clock.advance(2ms);
    CHECK(leader.count() == 1000);
    CHECK(displaced.count() == 0);
    CHECK(waiting.count() == 2000);
    CHECK(kernel.opens == opens);
}

TEST_CASE_METHOD(BeforeExec, "A sibling opened while its leader is armed begins at the exec") {
    leader.start();
    const Opened sibling =
        host->open("sched:sched_switch", GENERATE(false, true) ? on_exec : in_task, &leader);
    const bool restart = GENERATE(false, true);
    if (restart) leader.stop();
    sibling.start();
    if (restart) leader.start();
    exec_and_run(1ms);
    CHECK(leader.count() == 1000);
    CHECK(sibling.count() == 1000);
    CHECK(kernel.events.size() == 3);
}

TEST_CASE_METHOD(BeforeExec, "An exec in the middle of") {
    const int first_fd = kernel.events.begin()->first;

    SECTION("arming starts the old descriptors, which its children have") {
        exec_during_next_open();
        leader.start();
        clock.advance(1ms);
        CHECK(leader.count() == 1000);
        CHECK(kernel.events.contains(first_fd));
    }
    SECTION("disarming leaves the group stopped") {
        leader.start();
        exec_during_next_open();
        leader.stop();
        clock.advance(1ms);
        CHECK(leader.count() == 0);
    }
    SECTION("a sibling's open does not strand the sibling") {
        leader.start();
        exec_during_next_open();
        const Opened sibling = host->open("sched:sched_switch", in_task, &leader);
        sibling.start();
        clock.advance(1ms);
        CHECK(sibling.count() == 1000);
    }
}

TEST_CASE_METHOD(BeforeExec, "begin_now runs a started group at once, and a stopped one when it starts") {
    const bool started = GENERATE(false, true);
    if (started) leader.start();
    timeline->begin_now();
    CHECK_FALSE(timeline->awaits_exec());
    clock.advance(1ms);
    if (!started) leader.start();
    clock.advance(1ms);
    CHECK(timeline->elapsed() == 2ms);
    CHECK(leader.count() == (started ? 2000 : 1000));
}

TEST_CASE_METHOD(BeforeExec, "An orphan goes on waiting on its old group's timeline") {
    const Opened sibling = host->open("task-clock", in_task, &leader);
    sibling.start();
    leader.start();
    sibling.event->leave_group();
    leader.stop();
    sibling.stop();
    leader.event.reset();
    sibling.start();
    clock.advance(1s);
    CHECK(sibling.event->timeline() == timeline);

    const bool by_exec = GENERATE(false, true);
    by_exec ? kernel.exec(pid) : timeline->begin_now();
    clock.advance(1ms);
    CHECK(sibling.count() == 1000);
}

TEST_CASE_METHOD(BeforeExec, "A task that exits without an exec leaves its events quiet") {
    leader.start();
    kernel.exit(pid);
    sysfs.remove_task(pid);
    leader.stop();
    leader.start();
    CHECK(leader.read().times->enabled == 0s);
}

TEST_CASE_METHOD(BeforeExec, "Arming that finds no descriptor is refused, and can be tried again") {
    kernel.on_open = [](const auto&) { return EMFILE; };
    CHECK_THAT(refusal_of([&] { leader.start(); }), has_text("EMFILE"));
    kernel.on_open = [](const auto&) { return 0; };
    leader.start();
    exec_and_run(1ms);
    CHECK(leader.count() == 1000);
}

TEST_CASE_METHOD(BeforeExec, "enable_on_exec needs a task, a disabled event and the leader") {
    const Opened plain = host->open("page-faults", in_task);
    CHECK_THAT(refusal_of([&] { host->open("task-clock", on_exec, &plain); }),
               has_text("set it on the leader"));
    CHECK_THAT(refusal_of([&] { host->open("task-clock", {.disabled = true, .enable_on_exec = true}); }),
               has_text("EINVAL"));
    CHECK_THAT(
        refusal_of([&] { host->open("task-clock", {.target = in_task.target, .enable_on_exec = true}); }),
        has_text("EINVAL"));
}

}  // namespace perfcore::testing
