#include "client/cli/counting/row.hpp"

#include "tests/support/catch.hpp"

namespace perfcore::cli {
namespace {

using namespace std::chrono_literals;
using testing::has_text;

PartCount part_that_ran(Duration running, std::uint64_t scaled, std::uint64_t margin) {
    return {.count = {.time_enabled = 10ms, .time_running = running, .scaled = scaled, .margin = margin}};
}

TEST_CASE("a row sums its parts' estimates and margins, each with its own scale") {
    std::vector parts{part_that_ran(5ms, 1000, 10), part_that_ran(10ms, 100, 4)};
    parts[1].scale = 0.5;
    parts[1].count.flags = {"gap"};
    const Row row = summed({}, parts);
    CHECK(row.value == 1050);
    CHECK(row.margin == 12);
    CHECK(row.running == 15ms);
    CHECK(row.enabled == 20ms);
    CHECK(row.flags.contains("gap"));

    parts[0].count.margin.reset();
    CHECK_FALSE(summed({}, parts).margin);
}

TEST_CASE("a sum that lacks a CPU or a socket is not passed off as the whole") {
    std::vector<PartCount> parts{part_that_ran(10ms, 100, 0),
                                 {.count = {.time_enabled = 10ms, .reason = "Full."}}};
    CHECK(summed({}, parts).outcome == Outcome::not_counted);
    CHECK(summed({}, parts).reason == "1 of its 2 parts did not count. Full.");

    parts[1] = parts[0];
    parts[1].count.state = proto::State::error;
    CHECK(summed({}, parts).outcome == Outcome::not_counted);
}

TEST_CASE("a thread that slept adds nothing, and one that missed its turn is estimated") {
    std::vector<PartCount> parts{part_that_ran(10ms, 100, 0), {.of_thread = true}};
    CHECK(summed({}, parts).value == 100);
    CHECK(summed({}, parts).margin == 0);
    CHECK_THAT(summed({}, std::span(parts).last(1)).reason, has_text("did not run"));

    parts[1].count.time_enabled = 5ms;
    const Row row = summed({}, parts);
    CHECK(row.value == 150);
    CHECK_FALSE(row.margin);
    CHECK_THAT(row.reason, has_text("1 of its 2 threads"));
}

TEST_CASE("a row's rate takes each part over its own time, and needs them all") {
    std::vector parts{part_that_ran(10ms, 100, 0), part_that_ran(5ms, 100, 0)};
    parts[1].count.time_enabled = 5ms;
    CHECK(summed({}, parts).rate.value_or(0) == testing::Approx(30'000));
    CHECK_FALSE(summed({}, parts).lacking);

    parts.push_back({.count = {.reason = "Full."}});
    const Row row = summed({}, parts);
    CHECK_FALSE(row.rate);
    CHECK(row.lacking.value_or(proto::Count{}).reason == "Full.");
}

TEST_CASE("an interval that could not be read is not said to have had no turn") {
    const std::vector<PartCount> parts{{.count = {.time_enabled = 10ms, .flags = {"stale"}}}};
    CHECK(summed({}, parts).reason == "The write limit allowed no reading of it in this time.");
}

TEST_CASE("the last interval is scaled by its own times") {
    const proto::Count before{.value = 100, .time_enabled = 10ms, .time_running = 10ms};
    const auto shared = difference(before, {.value = 130, .time_enabled = 14ms, .time_running = 11ms});
    CHECK(shared.scaled == 120U);
    CHECK_FALSE(shared.margin);
    CHECK(difference(before, {.value = 130, .time_enabled = 14ms, .time_running = 14ms}).margin == 0U);
    CHECK_FALSE(difference(before, {.value = 100, .time_enabled = 14ms, .time_running = 10ms}).scaled);
}

}  // namespace
}  // namespace perfcore::cli
