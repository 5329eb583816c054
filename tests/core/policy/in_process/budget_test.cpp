// What one client does with a write budget costs that client, and not the others.

#include <random>

#include <malloc.h>

#include "daemon/service/check.hpp"
#include "tests/support/local_service.hpp"

namespace perfcore::testing {
namespace {

const Subject host_software{.pmu = "software"};

std::string one_budget(const std::string& pmus, const Limits& limits, const std::string& more = "") {
    return Subject{.pmu = pmus}.policy("spread", limits, "budget = 'socket'\n" + more);
}

TEST_CASE("A group in one task runs while another task opens and closes in a loop") {
    constexpr int other_pid = 43;
    LocalService host;
    host.sysfs().add_task(other_pid);
    host.start({}, host_software.policy("rotate", shipped_limit, "counters = 6"));
    const auto churn = [&](Duration time) {
        for (const Time end = host.clock.now() + time; host.clock.now() < end;) {
            Event& event = host.open("cpu-migrations", {.target = host.task(other_pid)});
            host.clock.advance(1ms);
            host.close(event);
            host.clock.advance(1ms);
        }
    };
    churn(1s);
    const EventAttr attr{.target = host.task(LocalService::task_pid)};
    Event& leader = host.open("page-faults", {.target = attr.target, .disabled = true});
    for (const char* name : {"minor-faults", "major-faults", "context-switches"})
        host.open(name, attr, &leader);
    host.core().enable(leader, Reach::event);
    churn(10s);
    CHECK(host.read(leader).total.running >= 10s - 2 * 251ms);
}

TEST_CASE("The events of a task that has stopped are not rotated") {
    LocalService host;
    host.start({}, host_software.policy("rotate", no_limit, "counters = 1"));
    for (const char* name : {"page-faults", "minor-faults", "context-switches"}) {
        host.open(name, {.target = host.task(LocalService::task_pid)});
        host.clock.advance(20ms);
    }
    host.kernel.exit(LocalService::task_pid);  // Its time stands still, and nobody tells the core.
    host.clock.advance(8ms);
    const Writes writes = host.pmu("software").writes();
    CHECK(writes > Writes{10});
    host.clock.advance(2s);
    CHECK(host.pmu("software").writes() == writes);
}

TEST_CASE("A sampler pays for its own overflows, and a pinned event beside it runs all the time") {
    const bool shares_budget = GENERATE(false, true);
    const Limits limits{{Writes{40}, 250ms}};
    LocalService power;
    power.start({.machine = "power9"}, Subject{.pmu = "cpu"}.policy("rotate", limits));
    Event& pinned = power.open("cpu/cycles/", {.pinned = true});
    Event& sampler = power.open("cpu/instructions/", {.sample_period = 1'000'000});
    if (shares_budget) power.reload(one_budget("cpu", limits));
    for (int round = 0; round < 1000; ++round) {
        Event& elsewhere = power.open("cpu/branch-misses/", {.target = {.cpu = Cpu{1}}});
        power.clock.advance(10ms);
        power.close(elsewhere);
    }
    CHECK(share_of(power.read(pinned).since_reset()) > 0.95);
    CHECK(power.read(sampler).total.running > 9s);
    CHECK(power.samples > 1000);
}

TEST_CASE("A group that pinned events keep out is told so") {
    LocalService service(l3c, l3c.policy(GENERATE("rotate", "off"), no_limit));
    for (int event = 1; event <= 3; ++event) service.open(l3c.event(event), {.pinned = true});
    service.open(l3c.event(4));
    Event& single = service.open(l3c.event(5));
    Event& pair = service.open(l3c.event(6));
    service.open(l3c.event(7), {}, &pair);
    CHECK_THAT(service.read(pair).reason, has_text("Pinned groups leave it no room on the 4 counters"));
    CHECK_THAT(service.read(single).reason, has_text("the 4 counters") && !has_text("Pinned"));
    service.open(l3c.event(8), {.pinned = true});
    CHECK_THAT(service.read(single).reason, has_text("Pinned groups"));
}

TEST_CASE("A generous limit takes no memory for the writes that it allows") {
    LocalService host;
    host.sysfs().set_cpus("0-127", {});
    const std::size_t before = ::mallinfo2().uordblks + ::mallinfo2().hblkhd;
    host.start({}, "[[policy]]\npmu = '*'\nwrite_limit = { writes = 1000000, per = '1s' }\n");
    CHECK(host.pmu("software").instances.size() == 129);
    CHECK(::mallinfo2().uordblks + ::mallinfo2().hblkhd < before + (2U << 20U));
}

TEST_CASE("PMUs that name one budget share all of their limits, through a reload too") {
    const Limits tighter{{Writes{20}, 1s}};
    const std::string shared = one_budget("uncore_*_0", shipped_limit) + dmc.policy("spread", tighter);
    const bool from_start = GENERATE(false, true);
    LocalService service(l3c, from_start ? shared : l3c.policy("spread", no_limit));
    for (int event = 1; event <= 6; ++event) {
        for (const Subject& block : {l3c, dmc}) service.open(block.event(event));
    }
    const auto all_writes = [&] {
        std::vector<Time> all;
        std::ranges::merge(service.writes(l3c), service.writes(dmc), std::back_inserter(all));
        return all;
    };
    service.clock.advance(from_start ? 0s : 1s);
    const std::size_t earlier = from_start ? 0 : all_writes().size();
    service.reload(shared);
    service.clock.advance(1min);

    require_within(shipped_limit, all_writes(), earlier);
    require_within(tighter, all_writes(), earlier);
    CHECK(all_writes().size() > earlier + 1000);
    for (const Count& count : service.core().read(service.open_events())) CHECK(count.total.running > 25s);
    CHECK_THAT(daemon::describe_policies(service.service()), has_text("budget        'socket'"));
    CHECK(service.pmu("uncore_l3c_1").policy.write_limits == shipped_limit);
    CHECK_THROWS_WITH(service.reload("[[policy]]\npmu = '*'\nbudget = ' '"), has_text("give a name"));
}

TEST_CASE("A count whose reading costs writes stays recent while another PMU spends the budget") {
    LocalService service(l3c, one_budget("uncore_*_0", shipped_limit));
    for (int event = 1; event <= 6; ++event) service.open(l3c.event(event));
    Event& link = service.open(ccpi2.event(1));
    service.clock.advance(1min);
    service.core().disable(link, Reach::event);
    CHECK(service.read(link).total.running > 58s);
}

TEST_CASE("A group that a reload puts on one budget twice is stopped within it") {
    LocalService host;
    host.sysfs().add_tracepoint("sched", "sched_switch", 300);
    host.start({}, Subject{.pmu = "tracepoint"}.policy("rotate", {{Writes{3}, 250ms}}));
    for (const Cpu cpu : {Cpu{0}, Cpu{1}})
        host.open("page-faults", {.target = {.cpu = cpu}},
                  &host.open("sched:sched_switch", {.target = {.cpu = cpu}}));
    host.clock.advance(1s);
    const auto writes = [&] { return host.pmu("software").writes() + host.pmu("tracepoint").writes(); };
    const Writes before = writes();
    host.reload(one_budget("*", {{Writes{3}, 250ms}}));
    host.clock.advance(250ms);
    CHECK(writes() == before + Writes{2});
    host.clock.advance(1ms);
    CHECK(writes() == before + Writes{4});
}

// Each CPU's reconciler has one reservation for its steps, and one more for each sampler.
TEST_CASE("On one budget, a group starts within the bound whatever other CPUs, tasks and samplers do") {
    const unsigned seed = GENERATE(range(0U, 12U));
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto below = [&](unsigned bound) { return static_cast<int>(random() % bound); };
    const int cpus = 2 + below(5);
    const Limits limits{{Writes{8 + (random() % 16)}, 50ms}};
    LocalService service;
    service.start({.machine = "generic"},
                  one_budget("emu_cpu", limits) + fmt::format("[emulator]\nsockets = ['0-{}']", cpus - 1));
    emulator::EmulatedMachine& machine = *service.hardware().emulated();
    for (int pid = 1; pid <= 4; ++pid) machine.run_task(Pid{pid}, std::nullopt, std::nullopt);

    const auto open_group = [&](const Target& target, int size, std::uint64_t period) {
        std::vector<Event*> group;
        while (std::ssize(group) < size) {
            const EventAttr attr{
                .target = target, .sample_period = group.empty() ? period : 0, .disabled = group.empty()};
            group.push_back(
                &service.open(emu_cpu.event(1 + below(12)), attr, group.empty() ? nullptr : group[0]));
        }
        service.core().enable(*group[0], Reach::event);
        return group;
    };
    const auto close_group = [&](const std::vector<Event*>& group) {
        service.core().disable(*group[0], Reach::event);
        for (Event* event : group) service.close(*event);
    };
    std::deque<std::vector<Event*>> others;
    const auto disturb = [&] {
        const Cpu cpu{1 + below(static_cast<unsigned>(cpus - 1))};
        machine.run_task(Pid{below(5)}, cpu, std::nullopt);
        const Target target = below(2) == 0 ? Target{.cpu = cpu} : service.task(1 + below(4));
        others.push_back(open_group(target, 1 + below(3), below(3) == 0 ? 1'000'000 : 0));
        if (others.size() > 6) {
            close_group(others.front());
            others.pop_front();
        }
        service.clock.advance(std::chrono::milliseconds{below(8)});
    };
    const int reservations = cpus + 6;
    for (int round = 0; round < 8; ++round) {
        const Time opened = service.clock.now();
        const auto group = open_group({.cpu = Cpu{0}}, 1 + below(6), 0);
        while (service.read(*group[0]).state != Count::State::active) {
            REQUIRE(service.clock.now() - opened <= reservations * (50ms + 1ns));
            disturb();
        }
        close_group(group);
        for (int i = 0; i < 30; ++i) disturb();
    }
    std::vector<Time> writes;
    for (int cpu = 0; cpu < cpus; ++cpu)
        std::ranges::copy(service.model(emu_cpu).inspect("emu_cpu", Cpu{cpu}).write_times,
                          std::back_inserter(writes));
    std::ranges::sort(writes);
    require_within(limits, writes);
}

}  // namespace
}  // namespace perfcore::testing
