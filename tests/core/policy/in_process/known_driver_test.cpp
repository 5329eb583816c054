// The write limit on the fake kernel's ThunderX2, judged by the register writes that the kernel makes.

#include <random>

#include "daemon/service/check.hpp"
#include "tests/support/local_service.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::testing {
namespace {

struct KernelBlock {
    const Subject& subject;
    std::uint32_t type;
};
const std::vector<KernelBlock> kernel_blocks{
    {l3c, FakeSysfs::l3c_type}, {dmc, FakeSysfs::dmc_type}, {ccpi2, FakeSysfs::ccpi2_type}};

/// How long a start waits for others to join it.
constexpr Duration gathering = 2ms;

/// Each event has a rate of its own, so that no count can pass for another's.
void give_rates(FakeKernel& kernel) {
    kernel.per_second = [](const host::OpenRequest& request) { return 1'000'000'000 * request.config[0]; };
}

void check_exact(LocalService& service, Event& event) {
    const Count count = service.read(event);
    INFO(count.reason);
    CHECK(count.state != Count::State::error);
    CHECK(count.total.raw == nanoseconds(count.total.running) * event.attr.code.config[0]);
}

TEST_CASE("Random clients never make the kernel write past the limit, and every count is right") {
    const KernelBlock block = GENERATE(from_range(kernel_blocks));
    const std::uint64_t writes = GENERATE(2U, 5U, 16U, 40U);
    const unsigned seed = GENERATE(range(0U, 3U));
    CAPTURE(block.subject.pmu, writes, seed);
    const Limits limits{{Writes{writes}, 250ms}};
    std::mt19937 random(seed);
    const auto below = [&](std::size_t bound) { return random() % bound; };

    LocalService host;
    give_rates(host.kernel);
    host.start({}, block.subject.policy(seed == 0 ? "off" : seed == 1 ? "rotate" : "spread", limits));
    host.open("page-faults", {.target = host.task(LocalService::task_pid), .pinned = true});
    std::vector<Event*> events;
    Duration ran{};
    for (int step = 0; step < 600; ++step) {
        host.clock.advance(std::array{0ms, 1ms, 30ms, 300ms}.at(below(4)));
        host.kernel.switch_in(LocalService::task_pid);
        Event* const some = events.empty() ? nullptr : events[below(events.size())];
        const std::size_t action = some == nullptr ? 0 : below(8);
        if (action <= 2 && events.size() < 10) {
            Event* const leader = action == 2 ? &some->group->leader() : nullptr;
            const std::string name = block.subject.event(1 + static_cast<int>(below(12)));
            const std::string outcome = refusal_of([&] { events.push_back(&host.open(name, {}, leader)); });
            CHECK_THAT(outcome, has_text("accepted") || has_text("can never fit"));
        } else if (action == 3) {
            host.core().disable(*some, Reach::event);
        } else if (action == 4) {
            host.core().enable(*some, Reach::event);
        } else {
            check_exact(host, *some);
            if (action == 5) continue;
            ran += host.read(*some).total.running;
            std::erase(events, some);
            host.close(*some);
        }
    }
    CHECK(ran > (writes == 2 ? 500ms : 5000ms));
    REQUIRE(host.shut_down());
    CHECK(host.kernel.events.empty());
    require_within(limits, host.kernel.writes[block.type]);
    CHECK(host.pmu(block.subject.pmu).writes() == Writes{host.kernel.writes[block.type].size()});
}

TEST_CASE("Rotation through the kernel's driver is fair, and its estimates have a margin") {
    const KernelBlock block = GENERATE(from_range(kernel_blocks));
    const std::string mux = GENERATE("rotate", "spread");
    CAPTURE(block.subject.pmu, mux);
    LocalService host;
    host.start({}, block.subject.policy(mux, shipped_limit));
    for (int event = 1; event <= 6; ++event) host.open(block.subject.event(event));
    host.clock.advance(2min);

    std::vector<double> shares;
    for (const Count& count : host.core().read(host.open_events())) {
        CHECK(static_cast<double>(count.since_reset().scaled.value()) == Approx(120e6).epsilon(0.001));
        CHECK(count.since_reset().margin);
        shares.push_back(share_of(count.since_reset()));
    }
    check_fair(shares);
    require_within(shipped_limit, host.kernel.writes[block.type]);
}

TEST_CASE("A client's leaving costs no write, and stops no other's CCPI2 count") {
    LocalService host;
    give_rates(host.kernel);
    host.start({}, ccpi2.policy("off", GENERATE(as<Limits>{}, shipped_limit, no_limit)));
    host.clock.advance(1s);
    Event& leaver = host.open(ccpi2.event(2));
    Event& steady = host.open(ccpi2.event(1));
    host.clock.advance(1s);
    const Totals before = host.read(steady).total;
    host.read(leaver);
    const std::size_t writes = host.kernel.writes[FakeSysfs::ccpi2_type].size();
    host.close(leaver);
    host.clock.advance(2s);
    CHECK(host.kernel.writes[FakeSysfs::ccpi2_type].size() <= writes + 1);  // its last reading
    CHECK((host.read(steady).total - before).raw == 2'000'000'000);
    host.close(steady);
    CHECK(host.kernel.events.empty());
}

TEST_CASE("The time that a restart takes is not running time") {
    LocalService host;
    host.start({}, "");
    host.clock.advance(1s);
    Event& first = host.open(l3c.event(1));
    host.clock.advance(1s);
    Event& second = host.open(l3c.event(2), {.disabled = true});
    host.kernel.on_open = [&](const auto&) {
        host.clock.stall(5ms);
        return 0;
    };
    host.core().enable(second, Reach::event);
    host.clock.advance(1s);
    const Estimate estimate = host.read(first).since_reset();
    CHECK(estimate.enabled == 2s);
    CHECK(estimate.running == 2s - gathering - 10ms);
    CHECK(estimate.scaled == 2'000'000);
}

TEST_CASE("Only as many counters are used as the limit can restart, and --check says so") {
    const auto [mux, writes, counters] = GENERATE(table<std::string, std::uint64_t, unsigned>(
        {{"off", 16, 4}, {"spread", 16, 3}, {"off", 2, 1}, {"off", 32, 8}, {"rotate", 34, 8}}));
    LocalService host;
    host.start({}, ccpi2.policy(mux, {{Writes{writes}, 250ms}}));
    CHECK(host.pmu(ccpi2.pmu).counters() == counters);
    const std::string check = daemon::describe_policies(host.service());
    CHECK_THAT(check.substr(check.find(ccpi2.pmu), 600),
               has_text(fmt::format("counters      {}              from {}", counters,
                                    counters < 8 ? "the write limit" : "built-in errata.toml")));
}

TEST_CASE("Events that are enabled one after another start together") {
    const KernelBlock block = GENERATE(from_range(kernel_blocks));
    LocalService host;
    host.start({}, "");
    host.clock.advance(1s);
    for (int event = 1; event <= 4; ++event) {
        host.open(block.subject.event(event));
        host.clock.advance(1ms);
    }
    host.clock.advance(1ms);
    CHECK(host.kernel.running(block.type).size() == 4);
    CHECK(host.kernel.writes[block.type].size() == (block.subject.pmu == ccpi2.pmu ? 8 + 4 : 8));
}

TEST_CASE("After a reload lowers the limit, only a stop that is too large by itself exceeds it") {
    const std::uint64_t allowed = GENERATE(16U, 8U);
    LocalService host;
    give_rates(host.kernel);
    host.start({}, ccpi2.policy("off", no_limit));
    for (int event = 1; event <= 8; ++event) host.open(ccpi2.event(event));
    host.clock.advance(1s);
    const std::vector<Time>& writes = host.kernel.writes[FakeSysfs::ccpi2_type];
    const auto earlier = static_cast<std::ptrdiff_t>(writes.size());
    const Limits strict{{Writes{allowed}, 250ms}};
    host.reload(ccpi2.policy(GENERATE("off", "spread"), strict));
    host.clock.advance(3s);
    CHECK(host.kernel.running(FakeSysfs::ccpi2_type).size() == host.pmu(ccpi2.pmu).counters());
    host.close(*host.open_events()[0]);
    host.clock.advance(10s);
    for (Event* event : host.open_events()) check_exact(host, *event);
    REQUIRE(host.shut_down());

    std::vector<Time> later(writes.begin() + earlier, writes.end());
    CHECK(busiest_window(later, 250ms) == 16);
    later.erase(later.begin(), std::ranges::upper_bound(later, Time{2s}));
    require_within(strict, later);
}

TEST_CASE("A software event can lead or join a group of the kernel's ThunderX2 events") {
    const bool leads = GENERATE(false, true);
    LocalService host;
    host.start({}, "");
    host.clock.advance(1s);
    Event& leader = host.open(leads ? "cpu-clock" : l3c.event(1), {.disabled = true});
    host.open(leads ? l3c.event(1) : "cpu-clock", {}, &leader);
    host.open("page-faults", {}, &leader);
    host.core().enable(leader, Reach::event);
    host.clock.advance(1s);
    for (const Count& count : host.core().read(host.open_events()))
        CHECK(count.since_reset().value == nanoseconds(1s - gathering) / 1000);
}

TEST_CASE("A group that the kernel drops or resets is in error, until it is enabled again") {
    const bool resets = GENERATE(false, true);
    LocalService host;
    host.start({}, ccpi2.policy("off", no_limit));
    host.open(ccpi2.event(1));
    Event& sibling_in_kernel = host.open(ccpi2.event(2));
    host.clock.advance(1s);
    host.read(sibling_in_kernel);
    if (resets) {
        for (auto& [fd, event] : host.kernel.events) event.time_counted = {};
    } else {
        host.kernel.evict_pinned();
    }
    host.clock.advance(10ms);
    const Count count = host.read(sibling_in_kernel);
    CHECK(count.state == Count::State::error);
    CHECK_THAT(count.reason, has_text(resets ? "went backwards" : "Other perf users"));

    host.core().enable(sibling_in_kernel, Reach::event);
    host.clock.advance(1s);
    CHECK(host.read(sibling_in_kernel).since_reset().value == 2'000'000);
}

TEST_CASE("Daemons take turns on a ThunderX2 block, within one limit") {
    LocalService first;
    LocalService second(first.machine());
    give_rates(first.kernel);
    first.start({}, dmc.policy("spread", shipped_limit));
    second.start({.is_private = true, .system_folder = "/nonexistent"}, "");
    for (int event = 1; event <= 6; ++event) first.open(dmc.event(event));
    first.clock.advance(1s);
    Event& waiting = second.open(dmc.event(7));
    first.clock.advance(1s);
    CHECK_FALSE(second.read(waiting).since_reset().scaled);
    CHECK_THAT(second.read(waiting).reason,
               has_text(fmt::format("Another perfcored (process {})", ::getpid())));

    REQUIRE(first.shut_down());
    first.clock.advance(1s);
    CHECK(second.read(waiting).total.running > 700ms);
    check_exact(second, waiting);
    require_within(shipped_limit, first.kernel.writes[FakeSysfs::dmc_type]);
}

TEST_CASE("A daemon that is held up just after it has found the block taken still keeps off it") {
    LocalService first;
    LocalService second(first.machine());
    first.start({}, "");
    second.start({}, "");
    first.open(dmc.event(1));
    first.clock.advance(1s);

    struct SlowLog final : SharedWriteLog {
        bool lock(WriteHistory& history, bool keep) override {
            const bool locked = real->lock(history, keep);
            clock->stall(2 * until_next_try);
            return locked;
        }
        void wait_for_room(Time until) override { real->wait_for_room(until); }
        void append(Time time, Writes writes) override { real->append(time, writes); }
        std::optional<Pid> rival() const override { return real->rival(); }
        Writes seen() const override { return {}; }
        void skip(Writes /*seen*/) override {}
        void let_go() override {}
        std::unique_ptr<SharedWriteLog> real;
        ManualClock* clock = nullptr;
    };
    auto slow = std::make_unique<SlowLog>();
    auto& log = second.pmu(dmc.pmu).instances.front()->meter().shared_log;
    slow->real = std::move(log);
    slow->clock = &first.clock;
    log = std::move(slow);
    second.open(dmc.event(2));
    first.clock.advance(100ms);
    CHECK(first.kernel.running(FakeSysfs::dmc_type) == std::multiset<std::uint64_t>{1});
}

TEST_CASE("Daemons share any other PMU, and its one budget") {
    const Limits limits = GENERATE(as<Limits>{}, shipped_limit, Limits{{Writes{600}, 1s}});
    const std::string more = GENERATE("", "\nbudget = 'named'");
    const std::string config = Subject{.pmu = "software"}.policy("spread", limits, "counters = 1" + more);
    LocalService first;
    LocalService second(first.machine());
    for (LocalService* each : {&first, &second}) {
        each->start({}, config);
        each->open("page-faults");
        each->open("context-switches");
    }
    first.clock.advance(20s);
    for (LocalService* each : {&first, &second}) CHECK(each->pmu("software").stats.rotations > 40);
    require_within(limits, FakeKernel::times_of(first.kernel.calls, PERF_TYPE_SOFTWARE));
}

TEST_CASE("A daemon with a dear group is not starved by another's cheap rotation, nor at its exit") {
    const std::string more = GENERATE("", "\nbudget = 'named'");
    const Subject software{.pmu = "software"};
    LocalService cheap;
    LocalService dear(cheap.machine());
    cheap.start({}, software.policy("spread", shipped_limit, "counters = 1" + more));
    dear.start({}, software.policy("off", shipped_limit, "counters = 12" + more));
    cheap.open("page-faults");
    cheap.open("minor-faults");
    cheap.clock.advance(1s);

    Event& leader = dear.open("cpu-clock", {.disabled = true});
    for (int i = 1; i < 10; ++i) dear.open("context-switches", {}, &leader);
    dear.core().enable(leader, Reach::event);
    cheap.clock.advance(600ms);
    CHECK(dear.read(leader).state == Count::State::active);
    const Time stopping = cheap.clock.now();
    REQUIRE(dear.shut_down());
    CHECK(cheap.clock.now() - stopping < 600ms);
    require_within(shipped_limit, FakeKernel::times_of(cheap.kernel.switches, PERF_TYPE_SOFTWARE));
}

TEST_CASE("A daemon that died with the block leaves its window spent") {
    ManualClock clock;
    const Scratch locks;
    const auto join = [&](real::WriteLogFile& file, WriteMeter& meter) {
        meter.charge_to(std::make_shared<WriteBudget>(clock));
        meter.budget()->set_limits(shipped_limit);
        meter.shared_log = file.log_of("block");
    };
    const bool dies = GENERATE(false, true);
    {
        real::WriteLogFile file(locks.root(), clock);
        WriteMeter meter(clock);
        join(file, meter);
        meter.exclude_other_daemons_while([&] { return dies; });
        meter.spend(Writes{1}, [] {});
        clock.advance(1s);
    }
    real::WriteLogFile file(locks.root(), clock);
    WriteMeter meter(clock);
    join(file, meter);
    CHECK(meter.has_room(Writes{1}) == !dies);
    clock.advance(251ms);
    CHECK(meter.has_room(Writes{16}));
}

TEST_CASE("A daemon that cannot share the budget keeps off a block with an erratum") {
    LocalService host;
    host.machine()->sysfs.write("locks", "a file in the way of the folder");
    host.start({}, Subject{.pmu = "software"}.policy("rotate", shipped_limit));
    const auto index_of = [&](const std::string& pmu) {
        return static_cast<std::size_t>(&host.hardware().find(pmu) - host.hardware().entries().data());
    };
    CHECK_THAT(refusal_of([&] { host.service().require_countable(index_of(l3c.pmu)); }),
               has_text("EACCES") && has_text("write-log-1") && has_text("system's perfcored"));
    CHECK_NOTHROW(host.service().require_countable(index_of("software")));
}

}  // namespace
}  // namespace perfcore::testing
