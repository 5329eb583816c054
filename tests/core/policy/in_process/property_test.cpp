#include <random>

#include "tests/support/local_service.hpp"
#include "tests/support/seeds.hpp"

namespace perfcore::testing {
namespace {

/// Random requests, task switches and reloads on one PMU.
class Storm {
public:
    Storm(const Subject& subject, unsigned seed)
        : subject_(subject), random_(seed), service_(subject, random_policy()) {
        if (has_tasks()) {
            for (const int pid : {1, 2}) machine().run_task(Pid{pid}, std::nullopt, std::nullopt);
        }
    }

    void act() {
        if (service_.open_events().empty()) open();
        if (service_.open_events().empty()) return;
        Event& event = *service_.open_events()[below(service_.open_events().size())];
        const Reach reach = one_in(3) ? Reach::group : Reach::event;
        switch (below(12)) {
            case 0:
            case 1: open(); break;
            case 2: open_sibling(*events_within(Reach::group, event).front()); break;
            case 3:
            case 4: close(event); break;
            case 5: service_.core().enable(event, reach); break;
            case 6: service_.core().disable(event, reach); break;
            case 7: service_.core().reset(event, reach); break;
            case 8: one_in(4) ? reload() : switch_task(); break;
            default: check_count(event);
        }
        if (one_in(2)) service_.clock.advance(Duration{below(nanoseconds(one_in(20) ? 300ms : 5ms))});
    }

    /// Once the storm is over, whatever could run gets to run, and is read.
    void check_that_nothing_starves() {
        for (Event* event : std::vector(service_.open_events())) {
            if (event->attr.pinned || event->attr.target.task) close(*event);
        }
        std::map<Event*, Duration> ran;
        for (Event* event : service_.open_events()) ran[event] = check_count(*event).total.running;
        service_.clock.advance(5s);
        for (Event* event : service_.open_events()) check_count(*event);
        service_.clock.advance(1s);

        for (Event* event : service_.open_events()) {
            const Count count = check_count(*event);
            CAPTURE(count.reason);
            if (mux_ == "off") {
                REQUIRE_THAT(count.reason, !has_text("when the write limit allows"));
            } else if (event->baselines.attached() && event->group->sched->members().size() <= counters_) {
                REQUIRE(count.total.running > ran[event]);
            }
        }
    }

    void check_shutdown() {
        REQUIRE(service_.shut_down());
        check_writes();
        const auto registers = service_.inspect(subject_).registers;
        for (const std::uint32_t control : subject_.controls) REQUIRE(registers.at(control) == 0);
    }

    const std::string& config() const { return config_; }

private:
    std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
    bool one_in(std::uint64_t chances) { return below(chances) == 0; }
    bool has_tasks() const { return subject_.machine == "generic"; }
    emulator::EmulatedMachine& machine() const { return *service_.hardware().emulated(); }

    std::string random_policy() {
        limits_.clear();
        for (std::uint64_t left = one_in(8) ? 0 : 1 + below(2); left > 0; --left) {
            limits_.push_back({Writes{subject_.smallest_limit + below(one_in(2) ? 3 : 30)},
                               std::chrono::milliseconds{1 + below(100)}});
        }
        mux_ = std::array{"rotate", "spread", "off"}.at(below(3));
        counters_ = one_in(3) ? 1 + below(4) : static_cast<std::uint64_t>(subject_.counters);
        return config_ = subject_.policy(mux_, limits_,
                                         fmt::format("counters = {}\nshare = {}\nmux_interval = \"{}ms\"",
                                                     counters_, !one_in(4), 4 + below(20)));
    }

    void open() {
        EventAttr attr{.disabled = one_in(8), .pinned = one_in(6), .exclusive = one_in(12)};
        if (has_tasks() && one_in(2)) attr.target = service_.task(1 + static_cast<int>(below(2)));
        if (has_tasks() && one_in(5)) attr.sample_period = 10'000'000;
        try_open(attr, nullptr);
    }
    void open_sibling(Event& leader) { try_open({.target = leader.attr.target}, &leader); }
    void try_open(const EventAttr& attr, Event* leader) {
        try {
            service_.open(subject_.event(1 + static_cast<int>(below(Subject::last_event))), attr, leader);
        } catch (const Refusal& refusal) {
            REQUIRE(leader != nullptr);  // only a group can be too large
            REQUIRE(refusal.code() == EINVAL);
        }
    }
    void close(Event& event) {
        last_seen_.erase(&event);
        service_.close(event);
    }

    void switch_task() {
        if (has_tasks()) machine().run_task(Pid{static_cast<int>(below(3))}, Cpu{0}, std::nullopt);
    }

    void reload() {
        check_writes();
        service_.reload(random_policy());
    }

    // Each write is judged by the limits in force when it was made, against all the writes before it.
    void check_writes() {
        const auto writes = service_.writes(subject_);
        require_within(limits_, writes, std::exchange(writes_judged_, writes.size()));
    }

    Count check_count(Event& event) {
        Count count = service_.read(event);
        const Estimate estimate = count.since_reset();
        const int number = static_cast<int>(event.attr.code.config[0]);
        REQUIRE(estimate.value == subject_.per_ns(number) * nanoseconds(estimate.running));
        REQUIRE(estimate.running <= estimate.enabled);
        REQUIRE_FALSE(count.since_reset().wrapped);

        const Totals before = std::exchange(last_seen_[&event], count.total);
        REQUIRE(count.total.running >= before.running);
        REQUIRE(count.total.enabled >= before.enabled);
        return count;
    }

    const Subject& subject_;
    std::mt19937_64 random_;
    Limits limits_;
    std::string mux_;
    std::uint64_t counters_ = 0;
    std::string config_;
    LocalService service_;
    std::size_t writes_judged_ = 0;
    std::map<Event*, Totals> last_seen_;
};

// PERFCORE_SEEDS chooses other storms.
TEST_CASE("No mix of causes exceeds a limit, miscounts, starves an event or outlasts shutdown", "[storm]") {
    const Subject subject = GENERATE(l3c, dmc, ccpi2, emu_cpu);
    const unsigned seed = GENERATE(from_range(seeds("0-49")));
    CAPTURE(subject.pmu, seed);
    Storm storm(subject, seed);
    for (int step = 0; step < 300; ++step) storm.act();
    INFO(storm.config());
    if (seed % 2 == 0) storm.check_that_nothing_starves();
    storm.check_shutdown();
}

TEST_CASE("Shutdown waits for the limit, and leaves the device stopped") {
    const Limits limit{{Writes{2}, 1s}};
    LocalService service(l3c, l3c.policy("off", limit));
    for (int event = 1; event <= 4; ++event) service.open(l3c.event(event));
    service.clock.advance(1500ms);
    REQUIRE(service.writes(l3c).size() == 4);

    REQUIRE(service.shut_down());
    CHECK(service.writes(l3c).size() == 8);
    require_within(limit, service.writes(l3c));
    for (const std::uint32_t control : l3c.controls) CHECK(service.inspect(l3c).registers.at(control) == 0);
}

}  // namespace
}  // namespace perfcore::testing
