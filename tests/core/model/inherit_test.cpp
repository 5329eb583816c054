#include "tests/support/catch.hpp"
#include "tests/support/cpu_rig.hpp"

namespace perfcore::testing {
namespace {

constexpr int parent = 7;
constexpr int child = 8;
constexpr int grandchild = 9;

/// A parent on CPU 0, with an inheriting event, and its child on CPU 1.
struct Family : CpuRig {
    Family() {
        run(parent, 0);
        event = open("instructions", {{"pid", parent}, {"inherit", true}});
        fork(parent, child);
        run(child, 1);
    }
    Handle event = 0;
};

}  // namespace

TEST_CASE_METHOD(Family, "a read sums the counts and times of living descendants, and exits change nothing") {
    advance(1ms);
    CHECK(totals(event) == Totals::unbroken(2 * ms));

    fork(child, grandchild);
    run(grandchild, 0);
    advance(2ms);
    exit(child);
    CHECK(totals(event) == Totals::unbroken(6 * ms));

    exit(parent);
    advance(4ms);
    CHECK(totals(event) == Totals::unbroken(10 * ms));
    exit(grandchild);
    advance(8ms);
    CHECK(totals(event) == Totals::unbroken(10 * ms));
}

TEST_CASE_METHOD(Family, "only tasks forked after an inheriting open are followed") {
    const Handle late = open("instructions", {{"pid", parent}, {"inherit", true}});
    const Handle plain = open("instructions", {{"pid", parent}});
    advance(1ms);
    fork(parent, 20);
    run(20, 1);
    advance(2ms);
    CHECK(totals(late) == Totals::unbroken(5 * ms));
    CHECK(totals(plain) == Totals::unbroken(3 * ms));
}

TEST_CASE_METHOD(Family, "disable and enable reach children, and a new child starts in its parent's state") {
    control("disable", event);
    fork(child, grandchild);
    run(grandchild, 0);
    advance(1ms);
    CHECK(totals(event) == Totals{});
    control("enable", event);
    advance(2ms);
    CHECK(totals(event) == Totals::unbroken(4 * ms));
}

TEST_CASE_METHOD(Family, "reset clears the counts of living and dead children alike") {
    fork(child, grandchild);
    run(grandchild, 0);
    advance(1ms);
    exit(grandchild);
    control("reset", event);
    CHECK(totals(event) == Totals{0, 2 * ms, 2 * ms});
    advance(4ms);
    exit(child);
    CHECK(totals(event) == Totals{4 * ms, 6 * ms, 6 * ms});
}

TEST_CASE_METHOD(Family, "closing an event frees its children's counters") {
    const auto instances_in_use = [&] {
        std::size_t instances = 0;
        const Json status = call("status");
        for (const Json& pmu : status["pmus"]) instances += pmu["instances"].size();
        return instances;
    };
    CHECK(instances_in_use() == 2);
    close(event);
    CHECK(instances_in_use() == 0);
    exit(child);
}

TEST_CASE_METHOD(Family, "a group is inherited whole, and its orphans go on in the children") {
    const Handle member = open("task-clock", {{"pid", parent}, {"leader", event}});
    fork(parent, 20);
    run(20, 1);
    advance(1ms);
    control("disable", event);
    advance(2ms);
    close(event);
    advance(4ms);
    exit(20);
    CHECK(totals(member) == Totals::unbroken(10 * ms));
}

TEST_CASE_METHOD(Family, "a child that waits for a counter adds enabled time and no count") {
    crowd(6, {{"cpu", 1}});
    advance(10ms);
    CHECK(totals(event) == Totals{10 * ms, 20 * ms, 10 * ms});
    CHECK(read(event)["scaled"].get<std::int64_t>() == 20 * ms);
}

TEST_CASE("an inherited enable_on_exec starts each task at its own exec") {
    CpuRig rig;
    rig.run(parent, 0);
    const Handle event = rig.open(
        "instructions", {{"pid", parent}, {"inherit", true}, {"disabled", true}, {"enable_on_exec", true}});
    rig.fork(parent, child);
    rig.run(child, 1);
    rig.advance(1ms);
    rig.exec(child);
    rig.advance(2ms);
    CHECK(rig.totals(event) == Totals::unbroken(2 * ms));
    rig.exec(parent);
    rig.advance(4ms);
    CHECK(rig.totals(event) == Totals::unbroken(10 * ms));
}

}  // namespace perfcore::testing
