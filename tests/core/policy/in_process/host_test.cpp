#include "tests/support/local_service.hpp"

namespace perfcore::testing {
namespace {

constexpr std::uint32_t kernel_l3c = FakeSysfs::l3c_type;
constexpr std::uint32_t kernel_imc = FakeSysfs::imc_type;

// Where the driver's writes are not known, the limit is on the events that we start and stop.
const Subject unknown_driver{.pmu = "uncore_imc_0"};

void require_calls_within(const Limits& limits, const FakeKernel& kernel) {
    require_within(limits, FakeKernel::times_of(kernel.calls, kernel_imc));
    require_within(limits, FakeKernel::times_of(kernel.switches, kernel_imc));
}

// The fake kernel counts an event in every microsecond, and the rest of one is lost at each end of a slice.
void check_kernel_count(const Estimate& estimate, Duration truth) {
    CHECK(static_cast<double>(estimate.value) == Approx(estimate.running / 1us).margin(2));
    CHECK(static_cast<double>(estimate.scaled.value_or(0)) == Approx(truth / 1us).epsilon(0.001));
}

TEST_CASE("The kernel's ThunderX2 PMUs get the erratum's defaults, with the budget spent") {
    LocalService host;
    host.start({}, "");
    CHECK(host.pmu(l3c.pmu).policy == Policy{.mux = Mux::off, .write_limits = shipped_limit, .counters = 4});
    CHECK(host.pmu("uncore_ccpi2_1").policy.counters == 8);
    CHECK_FALSE(host.pmu("software").limited());

    for (int event = 1; event <= 6; ++event) host.open(l3c.event(event));
    host.clock.advance(250ms);
    CHECK(host.kernel.switches.empty());
    host.clock.advance(10s);
    CHECK(host.kernel.running(kernel_l3c) == std::multiset<std::uint64_t>{1, 2, 3, 4});
    CHECK(host.kernel.switches.size() == 4);
    CHECK_FALSE(host.read(*host.open_events().back()).since_reset().scaled);
}

TEST_CASE("The kernel is called within the limit under churn, rotation and shutdown") {
    const std::string mux = GENERATE("off", "rotate", "spread");
    const bool grouped = GENERATE(false, true);
    CAPTURE(mux, grouped);
    LocalService host;
    host.sysfs().add_imc();
    host.start({}, unknown_driver.policy(mux, shipped_limit, "counters = 4"));
    for (int event = 1; event <= (mux == "off" ? 2 : 6); ++event) host.open(unknown_driver.event(event));
    for (int round = 0; round < 500; ++round) {
        Event& churner = host.open(unknown_driver.event(7), {.pinned = round % 2 == 0});
        Event* const sibling = grouped ? &host.open(unknown_driver.event(8), {}, &churner) : nullptr;
        host.clock.advance(13ms);
        REQUIRE(host.kernel.running(kernel_imc).size() <= 4);
        host.close(churner);
        host.clock.advance(7ms);
        if (sibling != nullptr) host.close(*sibling);
    }

    std::vector<double> shares;
    for (const Count& count : host.core().read(host.open_events())) {
        check_kernel_count(count.since_reset(), 10s);
        shares.push_back(share_of(count.since_reset()));
    }
    check_fair(shares);
    REQUIRE(host.shut_down());
    CHECK(host.kernel.events.empty());
    CHECK(host.kernel.switches.size() > 300);
    require_calls_within(shipped_limit, host.kernel);
}

TEST_CASE("counters multiplexes a task's events from its exec on") {
    const bool inherit = GENERATE(false, true);
    const Duration before_exec = GENERATE(as<Duration>{}, 0ms, 10ms);
    LocalService host;
    host.start({}, "[[policy]]\npmu = \"software\"\ncounters = 2\n");
    const EventAttr attr{.target = host.task(LocalService::task_pid),
                         .disabled = true,
                         .inherit = inherit,
                         .enable_on_exec = true};
    for (const char* event : {"page-faults", "context-switches", "cpu-migrations", "minor-faults"})
        host.open(event, attr);
    host.clock.advance(before_exec);
    for (const Count& count : host.core().read(host.open_events())) {
        CHECK(count.state == Count::State::off);
        CHECK(count.total.enabled == 0s);
        CHECK(count.total.raw == 0);
    }

    host.kernel.exec(LocalService::task_pid);
    host.clock.advance(2s);
    host.kernel.exit(LocalService::task_pid);
    host.clock.advance(1s);
    for (const Count& count : host.core().read(host.open_events())) {
        check_kernel_count(count.since_reset(), 2s);
        CHECK(count.total.enabled == 2s + 1ns);
        CHECK(share_of(count.since_reset()) == Approx(0.5).margin(0.01));
    }
    for (const auto& [fd, event] : host.kernel.events) CHECK(event.request.inherit == inherit);
}

TEST_CASE("A reload puts the kernel's running events under a limit, and takes it off") {
    LocalService host;
    const std::string unprotected = unknown_driver.policy("rotate", no_limit, "counters = false");
    host.sysfs().add_imc();
    host.kernel.hardware[kernel_imc].counters = 6;
    host.start({}, unprotected);
    for (int event = 1; event <= 6; ++event) host.open(unknown_driver.event(event));
    host.clock.advance(1s);
    host.reload(unknown_driver.policy("rotate", shipped_limit, "counters = 4"));
    host.clock.advance(2s);
    CHECK(host.kernel.running(kernel_imc).size() == 4);
    require_calls_within(shipped_limit, host.kernel);

    host.reload(unprotected);
    host.clock.advance(1s);
    CHECK(host.kernel.running(kernel_imc).size() == 6);
    for (const Count& count : host.core().read(host.open_events()))
        check_kernel_count(count.since_reset(), 4s);
}

TEST_CASE("A private daemon obeys the system's policy") {
    const Scratch system;
    const Limits strict{{Writes{4}, 1s}};
    system.write("perfcored.toml", "[daemon]\nlog_level = \"debug\"\n" + l3c.policy("spread", strict));
    system.write("conf.d/dmc.toml", dmc.policy("off", strict, "counters = 1"));
    LocalService host;
    host.start({.is_private = true, .system_folder = system.root()}, "");
    CHECK(host.pmu(l3c.pmu).policy == Policy{.mux = Mux::spread, .write_limits = strict, .counters = 4});
    CHECK(host.pmu(dmc.pmu).policy.counters == 1);

    for (int event = 1; event <= 6; ++event) host.open(l3c.event(event));
    host.clock.advance(10s);
    CHECK(busiest_window(host.kernel.writes[kernel_l3c], 1s) == 3);
}

}  // namespace
}  // namespace perfcore::testing
