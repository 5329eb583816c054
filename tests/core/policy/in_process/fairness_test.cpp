#include "tests/support/local_service.hpp"

namespace perfcore::testing {
namespace {

/// A client that opens an event once in every `period`, and closes it after `life`.
struct Churn {
    Duration period;
    Duration life;
    bool pinned = false;
};

void check_shares_under(const Churn& churn, const Subject& subject, const char* mux, const Limits& limits) {
    const std::string config = subject.policy(mux, limits, "counters = 4");
    INFO(config << (churn.pinned ? "pinned" : "flexible") << " for " << format_duration(churn.life)
                << " of every " << format_duration(churn.period));
    LocalService service(subject, config);
    for (int event = 1; event <= 6; ++event) service.open(subject.event(event));

    const Time end = service.clock.now() + 10s;
    const auto pass = [&](Duration time) {
        service.clock.advance(std::min(time, end - service.clock.now()));
    };
    while (service.clock.now() < end) {
        Event& churner = service.open(subject.event(7), {.pinned = churn.pinned});
        pass(churn.life);
        service.close(churner);
        pass(churn.period - churn.life);
    }

    std::vector<double> shares;
    int event = 0;
    for (const Count& count : service.core().read(service.open_events())) {
        const Estimate estimate = count.since_reset();
        const auto truth = static_cast<double>(subject.per_ns(++event) * nanoseconds(10s));
        CHECK(static_cast<double>(estimate.scaled.value_or(0)) == Approx(truth).epsilon(0.02));
        shares.push_back(share_of(estimate));
    }
    check_fair(shares);
    require_within(limits, service.writes(subject));
}

void check_shares_at(Duration period, const Subject& subject, const char* mux, const Limits& limits) {
    for (const bool pinned : {false, true}) {
        for (const Duration life : {Duration::zero(), period / 2, period - 1us})
            check_shares_under({period, life, pinned}, subject, mux, limits);
    }
}

// The periods are in step with the tick, with the pace of one or two writes, with a lap, and with the window.
TEST_CASE("Six events keep their shares under periodic churn and the shipped limit", "[fairness]") {
    const char* mux = GENERATE("rotate", "spread");
    const Duration period =
        GENERATE(as<Duration>{}, 4ms, 15'625'001ns, 24ms, 31'250'001ns, 93'750us, 125ms, 250ms, 251ms, 1s);
    check_shares_at(period, l3c, mux, shipped_limit);
}

TEST_CASE("Six events keep their shares under periodic churn and other limits", "[fairness]") {
    const auto [subject, mux, limits] = GENERATE(table<Subject, const char*, Limits>({
        {l3c, "spread", {{Writes{4}, 20ms}, {Writes{50}, 1s}}},
        {l3c, "rotate", {{Writes{30}, 100ms}}},
        {dmc, "spread", shipped_limit},
        {emu_cpu, "spread", {{Writes{12}, 100ms}}},
        {ccpi2, "rotate", {{Writes{24}, 100ms}}},
    }));
    const Duration period = GENERATE(as<Duration>{}, 12ms, 50ms, 100ms);
    check_shares_at(period, subject, mux, limits);
}

TEST_CASE("Six events keep their shares when no window can pay for a whole plan", "[fairness][parts]") {
    const Limits limits = GENERATE(Limits{{Writes{2}, 50ms}}, Limits{{Writes{3}, 50ms}});
    check_shares_at(GENERATE(as<Duration>{}, 12ms, 50ms, 100ms), l3c, "rotate", limits);
}

}  // namespace
}  // namespace perfcore::testing
