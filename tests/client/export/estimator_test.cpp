#include "client/cli/export/estimator.hpp"

#include "client/cli/export/names.hpp"
#include "tests/support/catch.hpp"

namespace perfcore::cli::exporter {
namespace {

using namespace std::chrono_literals;
using testing::Approx;

proto::Count second_with(std::uint64_t value, Duration running) {
    proto::Count count{.state = proto::State::inactive,
                       .interval = {{.value = value, .time_enabled = 1s, .time_running = running}}};
    if (running > 0s) count.interval->scaled = value * nanoseconds(1s) / nanoseconds(running);
    return count;
}

TEST_CASE("an interval without a turn gets the recent rate, for a while") {
    Estimator estimator;
    CHECK_FALSE(estimator.next(second_with(0, 0s), 2s));
    CHECK(estimator.next(second_with(100, 250ms), 2s) == 400);
    CHECK(estimator.next(second_with(0, 0s), 2s).value() == Approx(400));
    CHECK(estimator.next(second_with(0, 0s), 2s).value() == Approx(400));
    CHECK_FALSE(estimator.next(second_with(0, 0s), 2s));
    CHECK_FALSE(estimator.next(second_with(0, 0s), 2s));
    CHECK(estimator.next(second_with(0, 1s), 2s) == 0);
}

TEST_CASE("a sliver of a turn does not set the rate of a wait") {
    Estimator estimator;
    estimator.next(second_with(10, 1s), 1min);
    estimator.next(second_with(1, 1ms), 1min);
    CHECK(estimator.next(second_with(0, 0s), 1min).value() == Approx(12).epsilon(0.01));
}

TEST_CASE("a stale reading adds nothing, and an error has no estimate") {
    Estimator estimator;
    const proto::Count stale{
        .state = proto::State::active, .flags = {"stale"}, .interval = proto::IntervalCount{}};
    CHECK_FALSE(estimator.next(stale, 0s));
    estimator.next(second_with(10, 1s), 0s);
    CHECK(estimator.next(stale, 0s) == 0);

    proto::Count failed = second_with(5, 500ms);
    failed.state = proto::State::error;
    CHECK_FALSE(estimator.next(failed, 1min));
    CHECK_FALSE(estimator.next(second_with(0, 0s), 1min));
}

TEST_CASE("names end in base units") {
    const auto text = [](const Naming& naming) { return std::pair(naming.name, naming.factor); };
    using Expected = std::pair<std::string, double>;
    CHECK(text(event_naming("")) == Expected{"perfcore_events_total", 1});
    CHECK(text(event_naming("MiB")) == Expected{"perfcore_event_bytes_total", 1 << 20});
    CHECK(text(event_naming("msec")) == Expected{"perfcore_event_seconds_total", 1e-3});
    CHECK(text(event_naming("Joules")) == Expected{"perfcore_event_joules_total", 1});
    CHECK(text(event_naming("%")) == Expected{"perfcore_events_total", 1});
    CHECK(text(metric_naming("Flow", "GB/s")) == Expected{"perfcore_metric_flow_bytes_per_second", 1e9});
    CHECK(text(metric_naming("hits", "%")) == Expected{"perfcore_metric_hits_ratio", 0.01});
    CHECK(text(metric_naming("hit_ratio", "%")) == Expected{"perfcore_metric_hit_ratio", 0.01});
    CHECK(text(metric_naming("reads", "/s")) == Expected{"perfcore_metric_reads_per_second", 1});
    CHECK(text(metric_naming("ipc", "")) == Expected{"perfcore_metric_ipc", 1});
    CHECK(text(metric_naming("odd", "k flits/s")) == Expected{"perfcore_metric_odd", 1});
}

TEST_CASE("an event's label leaves out its PMU") {
    CHECK(event_label("uncore_l3c_0/read_hit/") == "read_hit");
    CHECK(event_label("cpu/event=0x3c,umask=1/u") == "event=0x3c,umask=1:u");
    CHECK(event_label("cpu//") == "config=0");
    CHECK(event_label("sched:sched_switch") == "sched:sched_switch");
}

}  // namespace
}  // namespace perfcore::cli::exporter
