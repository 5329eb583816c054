// mux = "off" on a PMU of the fake kernel whose number of counters nobody has given.

#include "daemon/service/check.hpp"
#include "tests/support/local_service.hpp"

namespace perfcore::testing {
namespace {

const Subject imc{.pmu = "uncore_imc_0"};
const std::string imc_mux_off = imc.policy("off", no_limit);
using KernelConfigs = std::multiset<std::uint64_t>;

struct HostWithImc : LocalService {
    HostWithImc() { sysfs().add_imc(); }

    void open_six() {
        for (int event = 1; event <= 6; ++event) open(imc.event(event));
    }
    KernelConfigs running() const { return kernel.running(FakeSysfs::imc_type); }
    std::size_t kernel_writes() { return kernel.writes[FakeSysfs::imc_type].size(); }
};

TEST_CASE_METHOD(HostWithImc, "With multiplexing off the kernel gets only what fits, oldest first") {
    start({}, imc.policy("off", no_limit, GENERATE("", "counters = 8")));
    open_six();
    const std::size_t writes_at_first = kernel_writes();
    clock.advance(1s);
    CHECK(kernel_writes() == writes_at_first);
    for (int number = 1; const Count& count : core().read(open_events())) {
        const bool fits = number++ <= 4;
        CHECK(count.since_reset().scaled == (fits ? std::optional(1'000'000U) : std::nullopt));
        CHECK(count.since_reset().running == (fits ? 1s : 0s));
        if (!fits) CHECK_THAT(count.reason, has_text("multiplexing is off"));
    }

    close(*open_events()[1]);
    CHECK(running() == KernelConfigs{1, 3, 4, 5});
    open(imc.event(7), {.pinned = true});
    CHECK(running() == KernelConfigs{1, 3, 4, 7});
}

TEST_CASE_METHOD(HostWithImc, "The kernel is asked once whether some events fit") {
    start({}, imc_mux_off);
    open_six();
    const auto come_and_go = [&] {
        const unsigned before = kernel.opens;
        close(open(imc.event(7)));
        return kernel.opens - before;
    };
    CHECK(come_and_go() == 1 + 4);
    CHECK(come_and_go() == 1);
}

TEST_CASE_METHOD(HostWithImc, "An event that another perf user keeps out is in error, and not multiplexed") {
    start({}, imc_mux_off);
    kernel.open({.type = FakeSysfs::imc_type, .config = {9}, .cpu = 0, .pinned = true}, -1);
    open_six();
    clock.advance(1s);
    CHECK(running() == KernelConfigs{1, 2, 3, 9});
    CHECK(read(*open_events()[0]).since_reset().running == 1s);
    CHECK(read(*open_events()[3]).state == Count::State::error);
    CHECK_THAT(read(*open_events()[3]).reason, has_text("Other perf users"));
}

TEST_CASE_METHOD(HostWithImc,
                 "Every group that has such an event is pinned in the kernel, whoever leads it") {
    start({}, imc_mux_off);
    const auto all_leaders_pinned = [&] {
        return std::ranges::all_of(kernel.events, [&](const auto& each) {
            return kernel.events.at(each.second.leader).request.pinned;
        });
    };
    Event& leader = open("cpu-clock");
    clock.advance(1s);
    Event& sibling = open(imc.event(1), {}, &leader);
    open(imc.event(2), {}, &leader);
    clock.advance(1s);
    CHECK(all_leaders_pinned());
    CHECK(read(leader).since_reset().value == 2'000'000);

    close(leader);
    clock.advance(1s);
    CHECK(all_leaders_pinned());
    CHECK(read(sibling).since_reset().value == 2'000'000);
}

TEST_CASE_METHOD(HostWithImc, "A reload turns the kernel's multiplexing off and on, and counts go on") {
    start({}, "");
    open_six();
    Event& sharer = open(imc.event(1));
    clock.advance(1200ms);
    CHECK(share_of(read(sharer).since_reset()) == Approx(4.0 / 6).margin(0.01));

    reload(imc_mux_off);
    const std::size_t writes_at_reload = kernel_writes();
    clock.advance(1s);
    CHECK(kernel_writes() == writes_at_reload);
    CHECK(running() == KernelConfigs{1, 2, 3, 4});

    reload("");
    clock.advance(1800ms);
    for (const Count& count : core().read(open_events())) {
        CHECK(count.state == Count::State::active);
        CHECK(static_cast<double>(count.since_reset().scaled.value()) == Approx(4e6).epsilon(0.001));
    }
}

TEST_CASE_METHOD(HostWithImc, "A task's group that stands still unseen, as a child's can, is in error") {
    const auto [release, lost, fails] = GENERATE(table<host::KernelVersion, Duration, bool>(
        {{{6, 12}, 0ms, false}, {{6, 12}, 5ms, true}, {{6, 1}, 100ms, false}, {{6, 1}, 600ms, true}}));
    kernel.release = release;
    start({}, imc_mux_off);
    Event& event = open(imc.event(1), {.target = task(task_pid), .inherit = true});
    clock.advance(1s);
    for (auto& [fd, each] : kernel.events) {
        if (each.request.type == FakeSysfs::imc_type) each.time_enabled -= lost;
    }
    CHECK((read(event).state == Count::State::error) == fails);
}

TEST_CASE_METHOD(HostWithImc, "--check says who rotates") {
    const auto [keys, verdict] = GENERATE(table<std::string, std::string>({
        {"", "the kernel rotates events that do not fit"},
        {"mux = 'spread'", "the kernel rotates events that do not fit"},
        {"mux = 'off'", "never rotates: multiplexing is off, and its events are pinned in the kernel"},
        {"counters = 3",
         "can rotate one counter every 4ms; the kernel rotates too if it cannot run 3 at once"},
    }));
    start({}, "[[policy]]\npmu = 'uncore_imc_0'\n" + keys);
    const std::string check = daemon::describe_policies(service());
    const std::size_t first = check.find(imc.pmu);
    CHECK_THAT(check.substr(first, check.find("\nuncore_", first) - first), has_text("\n  " + verdict));
    CHECK_THAT(check.substr(0, check.find("\ntracepoint")), has_text("never rotates: there is no bound"));
}

}  // namespace
}  // namespace perfcore::testing
