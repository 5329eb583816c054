// The pause of a takeover, to the nanosecond: two services in this process, on one manual clock.

#include "tests/support/local_service.hpp"

namespace perfcore::testing {
namespace {

/// Each event takes a millisecond to restore.
struct SlowOwners final : EventOwners, SampleSink {
    explicit SlowOwners(ManualClock& shared_clock) : clock(shared_clock) {}

    SampleSink* sink_of(EventNumber /*event*/) override { return this; }
    void restored(EventNumber /*number*/, Event& event) override {
        events.push_back(&event);
        clock.stall(1ms);
    }
    void lost(const SavedGroup& /*group*/, std::vector<Count> /*counts*/) override {
        FAIL("a group was lost");
    }
    void sample(const Sample& /*sample*/) override {}
    void throttled(std::uint64_t /*periods*/) override {}

    ManualClock& clock;
    std::vector<Event*> events;
};

}  // namespace

TEST_CASE("All of a pause is enabled time, and one in which a counter could wrap is flagged") {
    const auto [pause, may_wrap] = GENERATE(table<Duration, bool>({{7ms, false}, {60s, true}}));
    LocalService old;
    LocalService next(old.machine());
    for (LocalService* each : {&old, &next}) each->start({.machine = "thunderx2"}, "");
    for (int number = 1; number <= 3; ++number) old.open(fmt::format("uncore_dmc_0/event={}/", number));
    old.clock.advance(1s);

    EventNumbers numbers;
    LentDescriptors lent;
    const daemon::Service::Saved saved = old.service().save(numbers, lent);
    old.clock.stall(pause);
    SlowOwners owners(old.clock);
    ReceivedDescriptors received;
    next.service().restore(saved, owners, received);
    old.clock.advance(1s);

    REQUIRE(owners.events.size() == 3);
    for (Event* event : owners.events) {
        const Estimate estimate = next.read(*event).since_reset();
        CHECK(estimate.enabled == 2s + pause + 3ms);
        CHECK(estimate.running == 2s);
        CHECK(estimate.wrapped == may_wrap);
        CHECK(estimate.margin.has_value() == !may_wrap);
    }
}

}  // namespace perfcore::testing
