// Cgroups on an emulated machine. tests/client/cgroup_test.cpp has the real kernel's.

#include <random>

#include "tests/support/catch.hpp"
#include "tests/support/cpu_rig.hpp"

namespace perfcore::testing {
namespace {

class CgroupRig : public CpuRig {
public:
    using CpuRig::CpuRig;

    void move(int pid, const std::string& cgroup) {
        call("emulator.cgroup", {{"pid", pid}, {"cgroup", cgroup}});
    }
    Handle open_in(const std::string& cgroup, Json options = Json::object(),
                   const std::string& event = "instructions") {
        options["cpu"] = 0;
        options["cgroup"] = cgroup;
        return open(event, options);
    }
};

}  // namespace

TEST_CASE_METHOD(CgroupRig,
                 "A cgroup's event counts while it or a descendant runs on its CPU, and only then") {
    move(1, "a/x");
    move(2, "ab");
    const std::string event = GENERATE("instructions", "cpu-clock");
    const Handles handles{open_in("a/x", {}, event), open_in("/a//", {}, event), open_in("ab", {}, event),
                          open_in("/", {}, event)};
    advance(1ms);
    run(1, 0);
    advance(2ms);
    fork(1, 3);
    run(3, 0);
    advance(4ms);
    move(3, "a");
    advance(8ms);
    run(3, 1);
    run(2, 0);
    advance(16ms);
    CHECK(totals(handles[0]) == Totals::unbroken(6 * ms));
    CHECK(totals(handles[1]) == Totals::unbroken(14 * ms));
    CHECK(totals(handles[2]) == Totals::unbroken(16 * ms));
    CHECK(totals(handles[3]) == Totals::unbroken(31 * ms));
    CHECK(read(handles[0])["reason"] == "No task of its cgroup is running on CPU 0.");
}

TEST_CASE("Cgroups that never run together each have all counters, and share them like any target") {
    CgroupRig rig(cpu_policy("counters = 1\nmux = 'off'"));
    rig.move(1, "a");
    rig.move(2, "b");
    const Handles handles{rig.open_in("a"), rig.open_in("b"), rig.open_in("b"),
                          rig.open_in("b", {}, "cycles")};
    for (const int pid : {1, 2, 1}) {
        rig.run(pid, 0);
        rig.advance(10ms);
    }
    CHECK(rig.totals(handles[0]) == Totals::unbroken(20 * ms));
    CHECK(rig.totals(handles[1]) == Totals::unbroken(10 * ms));
    CHECK(rig.totals(handles[2]) == Totals::unbroken(10 * ms));
    CHECK(rig.totals(handles[3]) == Totals{0, 10 * ms, 0});
}

TEST_CASE("A cgroup's groups take turns with those of the CPU") {
    CgroupRig rig(cpu_policy("counters = 1"));
    rig.move(1, "a");
    rig.run(1, 0);
    const Handle of_cpu = rig.open("instructions", {{"cpu", 0}});
    const Handle of_cgroup = rig.open_in("a");
    rig.advance(80ms);
    rig.sleep(1);
    rig.advance(20ms);
    CHECK(rig.totals(of_cgroup) == Totals{40 * ms, 80 * ms, 40 * ms});
    CHECK(rig.totals(of_cpu) == Totals{60 * ms, 100 * ms, 60 * ms});
}

TEST_CASE_METHOD(CgroupRig,
                 "A removed cgroup's events keep their counts, and a new one of that name is another") {
    move(1, "a");
    const Handle before = open_in("a");
    run(1, 0);
    advance(3ms);
    CHECK(outcome("emulator.remove_cgroup", {{"cgroup", "a"}}) == "EBUSY");
    move(1, "/");
    call("emulator.remove_cgroup", {{"cgroup", "a"}});
    CHECK(open_outcome("instructions", {{"cgroup", "a"}, {"cpu", 0}}) == "ENOENT");
    move(1, "a");
    control("enable", before);
    const Handle after = open_in("a");
    advance(5ms);
    CHECK(totals(before) == Totals::unbroken(3 * ms));
    CHECK(read(before)["state"] == "off");
    CHECK(read(before)["reason"] == "Its cgroup has been removed.");
    CHECK(totals(after) == Totals::unbroken(5 * ms));
    CHECK(open_outcome("cycles", {{"cgroup", "a"}, {"cpu", 0}, {"leader", before}}) == "EINVAL");
}

TEST_CASE("An open that cannot mean one cgroup on one CPU is refused") {
    Connected rig({"thunderx2"});
    rig.call("emulator.cgroup", {{"cgroup", "a/b"}, {"pid", 1}});
    const auto [event, options, complaint] = GENERATE(table<std::string, Json, std::string>({
        {"cpu-clock", {{"cgroup", "a"}}, "give a cpu"},
        {"cpu-clock", {{"cgroup", "a"}, {"cpu", 0}, {"pid", 1}}, "no pid"},
        {"cpu-clock", {{"cgroup", "a/../a"}, {"cpu", 0}}, "'..'"},
        {"cpu-clock", {{"cgroup", ""}, {"cpu", 0}}, "the root is /"},
        {"cpu-clock", {{"cgroup", std::string("a\0b", 3)}, {"cpu", 0}}, "no NUL"},
        {"cpu-clock", {{"filter", "fd == 1"}}, "Only a tracepoint"},
        {"uncore_l3c_0/read_hit/", {{"cgroup", "a"}, {"cpu", 0}}, "cannot tell one cgroup"},
    }));
    CHECK_THAT(try_open(rig, event, options), has_text("EINVAL") && has_text(complaint));
}

TEST_CASE("Under random moves, switches and policies, a cgroup is enabled for just the time that it ran") {
    const std::array policies{"counters = 2", "counters = 1\nmux = 'off'", "counters = 2\nmux = 'spread'",
                              "counters = 2\nwrite_limit = { writes = 4, per = '10ms' }"};
    const Words cgroups{"/", "/a", "/a/x", "/b"};
    const auto seed = GENERATE(range(1U, 5U));
    std::minstd_rand random(seed);
    CgroupRig rig(cpu_policy(policies[seed % 4]));
    std::map<int, std::string> cgroup_of;
    for (int pid = 1; pid <= 3; ++pid) rig.move(pid, cgroup_of[pid] = cgroups[static_cast<std::size_t>(pid)]);

    struct Opened {
        std::string cgroup;
        bool enabled = true;
        std::int64_t time = 0;
    };
    std::map<Handle, Opened> events;
    int running = 0;
    for (int step = 0; step < 300; ++step) {
        const std::string& cgroup = cgroups[random() % 4];
        const int pid = static_cast<int>(1 + (random() % 3));
        const auto some = std::next(events.begin(), events.empty() ? 0 : std::ssize(events) * (pid - 1) / 3);
        const auto action = random() % 20;
        if (action < 3 || events.empty())
            events[rig.open_in(cgroup, {}, pid == 1 ? "instructions:ukh" : "instructions")] = {cgroup};
        if (action == 3 && some != events.end()) rig.close(events.extract(some).key());
        if (action == 4 && some != events.end())
            rig.control((some->second.enabled ^= true) ? "enable" : "disable", some->first);
        if (action == 5) REQUIRE(rig.reload(cpu_policy(policies[random() % 4])));
        if (action > 5 && action < 10) rig.move(pid, cgroup_of[pid] = cgroup);
        if (action >= 10) rig.run(running = action == 10 ? 0 : pid, 0);

        const auto time = static_cast<std::int64_t>(random() % (6 * ms));
        rig.advance(Duration{time});
        for (auto& [handle, event] : events) {
            if (event.enabled && (running == 0 ? "/" : cgroup_of[running]).starts_with(event.cgroup))
                event.time += time;
        }
    }
    for (const auto& [handle, event] : events) {
        const Totals totals = rig.totals(handle);
        CAPTURE(seed, handle);
        CHECK(totals.enabled == event.time);
        CHECK(totals.value == totals.running);
        CHECK(totals.running <= totals.enabled);
    }
}

}  // namespace perfcore::testing
