#include "tests/support/catch.hpp"
#include "tests/support/cpu_rig.hpp"

namespace perfcore::testing {

TEST_CASE("a task's time passes only while it runs, on whichever CPU") {
    CpuRig rig;
    rig.sleep(7);
    const Handle event = rig.open(GENERATE("instructions", "task-clock"), {{"pid", 7}});
    rig.advance(5ms);
    CHECK(rig.totals(event) == Totals{});
    CHECK(rig.state(event) == "inactive");
    CHECK(rig.read(event)["scaled"].is_null());

    rig.run(7, 0);
    rig.advance(1ms);
    rig.run(7, 1);
    rig.advance(2ms);
    CHECK(rig.state(event) == "active");
    rig.run(8, 1);
    rig.advance(4ms);
    rig.run(7, 0);
    rig.advance(8ms);
    rig.sleep(7);
    rig.advance(16ms);
    CHECK(rig.totals(event) == Totals::unbroken(11 * ms));
}

TEST_CASE("a task's event that is bound to a CPU is enabled elsewhere, and does not run there") {
    CpuRig rig;
    rig.run(7, 0);
    const Handle event = rig.open(GENERATE("instructions", "task-clock"), {{"pid", 7}, {"cpu", 1}});
    rig.advance(3ms);
    CHECK_THAT(rig.read(event)["reason"].get<std::string>(), has_text("its task is on CPU 0"));
    rig.run(7, 1);
    rig.advance(1ms);
    CHECK(rig.totals(event) == Totals{1 * ms, 4 * ms, 1 * ms});
}

TEST_CASE("a task that runs for many wraps of its counter loses nothing") {
    CpuRig rig;
    rig.run(7, 0);
    const Handle event = rig.open("instructions", {{"pid", 7}});
    rig.advance(20s);
    CHECK(rig.totals(event) == Totals::unbroken(20'000 * ms));
}

TEST_CASE("task switches that are quicker than the tick do not stop the rotation") {
    CpuRig rig;
    rig.sleep(7);
    const Handles events = rig.crowd(8, {{"pid", 7}});
    for (int i = 0; i < 400; ++i) {
        rig.run(7, 0);
        rig.advance(700us);
        rig.run(8, 0);
        rig.advance(600us);
    }
    for (const Handle event : events) {
        const Totals totals = rig.totals(event);
        CHECK(totals.enabled == 280 * ms);
        CHECK(static_cast<double>(totals.running) / (280 * ms) == Approx(0.75).margin(0.05));
    }
}

TEST_CASE("the count of a task that has exited can still be read, and a new owner of its pid adds nothing") {
    CpuRig rig;
    rig.run(7, 0);
    const Handle old = rig.open("instructions", {{"pid", 7}});
    rig.advance(2ms);
    rig.exit(7);
    CHECK(rig.outcome("open", {{"event", "instructions"}, {"pid", 7}}) == "ESRCH");

    rig.run(7, 0);
    const Handle fresh = rig.open("instructions", {{"pid", 7}});
    rig.control("enable", old);
    rig.advance(5ms);
    CHECK(rig.totals(old) == Totals::unbroken(2 * ms));
    CHECK(rig.state(old) == "off");
    CHECK(rig.totals(fresh) == Totals::unbroken(5 * ms));
    CHECK(rig.outcome("open", {{"event", "cycles"}, {"pid", 7}, {"leader", old}}) == "EINVAL");
}

TEST_CASE("pid 0 is refused, since the daemon is not the caller") {
    CHECK(CpuRig().outcome("open", {{"event", "instructions"}, {"pid", 0}}) == "EINVAL");
}

TEST_CASE("enable_on_exec starts a group at its own task's exec, and only once") {
    CpuRig rig;
    rig.run(7, 0);
    rig.run(8, 1);
    const Handle leader =
        rig.open("instructions", {{"pid", 7}, {"disabled", true}, {"enable_on_exec", true}});
    const Handle member = rig.open("task-clock", {{"pid", 7}, {"leader", leader}});
    rig.exec(8);
    rig.advance(1ms);
    CHECK(rig.state(leader) == "off");

    rig.exec(7);
    rig.advance(2ms);
    rig.control("disable", leader);
    rig.exec(7);
    rig.advance(4ms);
    CHECK(rig.totals(leader) == Totals::unbroken(2 * ms));
    CHECK(rig.totals(member) == Totals::unbroken(2 * ms));
}

TEST_CASE("enable_on_exec clears an error, as any enable does") {
    CpuRig rig;
    rig.run(7, 0);
    const Handles others = rig.crowd(6, {{"pinned", true}});
    const Handle event = rig.open("instructions", {{"pid", 7}, {"pinned", true}, {"enable_on_exec", true}});
    CHECK(rig.state(event) == "error");
    rig.close(others.front());
    rig.exec(7);
    CHECK(rig.state(event) == "active");
}

TEST_CASE("an excluded mode stops a hardware count, and neither its times nor a clock") {
    CpuRig rig;
    const Handle user = rig.open("instructions:u");
    const Handle kernel = rig.open("instructions:k");
    const Handle not_hv = rig.open("instructions", {{"exclude", Json::array({"hv"})}});
    const Handle clock = rig.open("cpu-clock:u");
    rig.advance(1ms);  // idle, which is kernel mode
    rig.run(7, 0, "user");
    rig.advance(2ms);
    rig.run(7, 0, "hv");
    rig.advance(4ms);
    rig.run(7, 0);  // three quarters user
    rig.advance(8ms);

    CHECK(rig.totals(user) == Totals{8 * ms, 15 * ms, 15 * ms});
    CHECK(rig.totals(kernel).value == 3 * ms);
    CHECK(rig.totals(not_hv).value == 11 * ms);
    CHECK(rig.totals(clock).value == 15 * ms);
    CHECK(rig.truth("instructions:u") == 8 * ms);
}

TEST_CASE("a task's pinned event fails on a CPU that has no room, and only enable brings it back") {
    CpuRig rig;
    rig.crowd(6, {{"cpu", 1}, {"pinned", true}});
    rig.run(7, 0);
    const Handle pinned = rig.open("instructions", {{"pid", 7}, {"pinned", true}});
    const Handle member = rig.open("task-clock", {{"pid", 7}, {"leader", pinned}});
    rig.advance(1ms);
    rig.run(7, 1);
    CHECK(rig.state(pinned) == "error");
    CHECK(rig.state(member) == "inactive");
    rig.control("enable", pinned);
    CHECK(rig.state(pinned) == "error");

    rig.run(7, 0);
    rig.control("disable", pinned);
    rig.advance(10ms);
    CHECK(rig.state(pinned) == "error");

    rig.control("enable", pinned);
    rig.advance(2ms);
    CHECK(rig.totals(pinned) == Totals::unbroken(3 * ms));
    CHECK(rig.totals(member) == Totals::unbroken(3 * ms));
}

TEST_CASE("once a write limit is lifted, a pinned event takes its counter at once") {
    CpuRig rig(cpu_policy("write_limit = { writes = 6, per = '1h' }"));
    rig.crowd(6);
    const Handle pinned = rig.open("instructions", {{"pinned", true}});
    CHECK(rig.state(pinned) == "inactive");
    REQUIRE(rig.reload(""));
    CHECK(rig.state(pinned) == "active");
}

TEST_CASE("orphans go on following their task, with no jump in their times") {
    CpuRig rig;
    rig.run(7, 0);
    const Handle leader = rig.open("cycles", {{"pid", 7}});
    const Handle hardware = rig.open("instructions", {{"pid", 7}, {"leader", leader}});
    const Handle software = rig.open("task-clock", {{"pid", 7}, {"leader", leader}});
    const Handle off = rig.open("instructions", {{"pid", 7}, {"leader", leader}, {"disabled", true}});
    rig.advance(1ms);
    rig.control("disable", leader);
    rig.advance(2ms);
    rig.sleep(7);
    rig.close(leader);
    rig.advance(4ms);
    rig.run(7, 1);
    rig.advance(8ms);

    CHECK(rig.totals(hardware) == Totals::unbroken(9 * ms));
    CHECK(rig.totals(software) == Totals::unbroken(9 * ms));
    CHECK(rig.totals(off) == Totals{});
}

TEST_CASE("each member of a group read has its own times") {
    CpuRig rig;
    const Handle leader = rig.open("instructions");
    rig.advance(3ms);
    const Handle late = rig.open("cpu-clock", {{"leader", leader}});
    rig.advance(1ms);
    const Json counts = rig.call("read", {{"handles", Handles{late}}, {"group", true}})["counts"];
    CHECK(Totals::of(counts[0]) == Totals::unbroken(4 * ms));
    CHECK(Totals::of(counts[1]) == Totals::unbroken(1 * ms));
}

}  // namespace perfcore::testing
