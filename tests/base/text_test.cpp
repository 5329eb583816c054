#include "base/text.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::testing {

using namespace std::chrono_literals;

TEST_CASE("Durations are read as people type them") {
    CHECK(parse_duration("4ms") == 4ms);
    CHECK(parse_duration(" 4 ms ") == 4ms);
    CHECK(parse_duration("4MS") == 4ms);
    CHECK(parse_duration("0.1s") == 100ms);
    CHECK(parse_duration("250µs") == 250us);
    CHECK(parse_duration("2min") == 120s);
    CHECK(format_duration(15625us) == "15.625ms");
    CHECK(format_duration(0ns) == "0ns");
}

TEST_CASE("A duration that is ambiguous or absurd is refused, with the units named") {
    const char* text = GENERATE("4", "", "ms", "4m", "-1ms", "0,1s", "nan s", "1e30s", "4ms 5");
    CHECK_THAT(refusal_of([&] { parse_duration(text); }), has_text("EINVAL") && has_text("ns, us, ms, s"));
}

TEST_CASE("CPU lists are read in any order and written in ranges") {
    CHECK(format_cpu_list(parse_cpu_list("8, 0-3,2\n")) == "0-3,8");
    const char* bad = GENERATE("", "0,", "3-1", "-1", "a", "0-99999999");
    CHECK_THAT(refusal_of([&] { parse_cpu_list(bad); }), has_text("not a list of CPUs"));
}

TEST_CASE("Only names that are near are suggested") {
    const std::vector<std::string> names{"mux", "mux_interval", "write_limit", "counters"};
    CHECK(did_you_mean("write_limt", names) == " Did you mean 'write_limit'?");
    CHECK(did_you_mean("interval", names) == " Did you mean 'mux_interval'?");
    CHECK(did_you_mean("zebra", names).empty());
}

TEST_CASE("Quoted text cannot break a log line or flood it") {
    CHECK(quote("a\nb\x1b[2J") == R"('a\x0ab\x1b[2J')");
    CHECK(quote(std::string(100'000, 'x')).size() < 300);
}

}  // namespace perfcore::testing
