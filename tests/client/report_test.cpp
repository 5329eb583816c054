#include "client/cli/stat/report.hpp"

#include <nlohmann/json.hpp>

#include "client/cli/stat/repeat.hpp"
#include "tests/support/catch.hpp"

// The expected layouts were captured from perf 6.1.

namespace perfcore::cli {
namespace {

using namespace std::chrono_literals;
using testing::has_text;

const Layout commas{.style = Layout::Style::separated, .separator = ","};
const Layout json_lines{.style = Layout::Style::json};

Row exact_row(const std::string& name, long double value) {
    return {.label = name,
            .generic = name,
            .value = value,
            .margin = 0,
            .enabled = 857355ns,
            .running = 857355ns};
}

Table perfs_table() {
    Row clock = exact_row("task-clock", 0.857355L);
    clock.unit = "msec";
    clock.fractional = true;
    return {
        .rows = {clock, exact_row("page-faults", 50), {.label = "cycles", .outcome = Outcome::not_supported}},
        .elapsed = 1144714ns};
}

const Row two_thirds{.label = "p/e/", .value = 10000, .margin = 31, .enabled = 3ms, .running = 2ms};
const Row starved{.label = "p/f/", .outcome = Outcome::not_counted, .enabled = 3ms, .reason = "Mux is off."};

TEST_CASE("a value that rounds up to a power of ten keeps its decimals") {
    Row row = exact_row("p/e/", 0.9999999L);
    row.fractional = true;
    CHECK(format_rows({.rows = {row}}, commas).starts_with("1.00,"));
    CHECK_THAT(format_rows({.rows = {row}}, json_lines), has_text(R"("counter-value" : "1.000000")"));
    CHECK_THAT(
        format_rows(
            {.rows = {{.label = "p/e/", .value = 100'000, .margin = 999, .enabled = 3ms, .running = 2ms}}},
            {}),
        has_text("+- 1.00%"));
}

TEST_CASE("runs are averaged, with the standard error of the mean") {
    const std::vector<Table> runs{{.rows = {exact_row("a", 90), exact_row("b", 5)}, .elapsed = 172ms},
                                  {.rows = {exact_row("a", 110), starved}, .elapsed = 196ms}};
    const Table mean = averaged(runs);
    CHECK(format_rows(mean, commas).starts_with("100,,a,10.00%,857355,100.00,,\n<not counted>,,b,0.00%,"));
    CHECK_THAT(format_rows(mean, {}), has_text("  ( +- 10.00% )\n"));
    CHECK(mean.rows.at(1).reason == "Only 1 of the 2 runs counted it. Mux is off.");
    CHECK(format_mean_footer(mean.elapsed, mean.deviation.value_or(0)) ==
          "\n            0.1840 +- 0.0120 seconds time elapsed  ( +-  6.52% )\n\n");
}

TEST_CASE("human output is perf's") {
    CHECK(format_rows(perfs_table(), {}) ==
          "              0.86 msec task-clock                       #    0.749 CPUs utilized          \n"
          "                50      page-faults                      #   58.319 K/sec                  \n"
          "   <not supported>      cycles                                                      \n");
    CHECK(format_heading("'true'") == "\n Performance counter stats for 'true':\n\n");
    CHECK(format_footer(102453320ns, {}) == "\n       0.102453320 seconds time elapsed\n\n");
    CHECK(format_footer(2907051ns, CpuTimes{1991us, 0us}) ==
          "\n       0.002907051 seconds time elapsed\n\n"
          "       0.001991000 seconds user\n       0.000000000 seconds sys\n\n\n");
}

TEST_CASE("-x and -j are perf's") {
    CHECK(format_rows(perfs_table(), commas) ==
          "0.86,msec,task-clock,857355,100.00,0.749,CPUs utilized\n"
          "50,,page-faults,857355,100.00,58.319,K/sec\n"
          "<not supported>,,cycles,0,100.00,,\n");
    CHECK_THAT(format_rows(perfs_table(), json_lines),
               has_text(R"({"counter-value" : "50.000000", "unit" : "", "event" : "page-faults", )"
                        R"("event-runtime" : 857355, "pcnt-running" : 100.00, "metric-value" : 58.318899, )"
                        R"("metric-unit" : "K/sec"})"
                        "\n"));
}

TEST_CASE("an interval's rows start with its time") {
    const Table table{.rows = {exact_row("faults", 49)}, .timestamp = 1670917ns};
    CHECK(format_interval_heading(table.rows) == "#           time             counts unit events\n");
    CHECK(format_rows(table, {}).starts_with("     0.001670917                 49      faults "));
    CHECK(format_rows(table, commas) == "     0.001670917,49,,faults,857355,100.00,,\n");
    CHECK(
        format_rows(table, json_lines).starts_with(R"({"interval" : 0.001670917, "counter-value" : "49.0)"));
}

TEST_CASE("an estimate shows its share and margin, and leaves the fields of -x alone") {
    Table table{.rows = {two_thirds}};
    CHECK(format_rows(table, {}).ends_with("  (66.67%)  +- 0.31%\n"));
    CHECK(format_rows(table, commas) == "10000,,p/e/,2000000,66.00,,\n");
    CHECK(format_rows(table, json_lines).ends_with(", \"margin\" : 31.000000}\n"));

    table.rows.front().margin.reset();
    CHECK(format_rows(table, {}).ends_with("  (66.67%)\n"));
    CHECK(format_rows(table, json_lines).ends_with(", \"margin\" : null}\n"));
}

TEST_CASE("reasons and flags are notes, or keys in JSON") {
    Table table{.rows = {starved,
                         starved,
                         two_thirds,
                         {.label = "x", .outcome = Outcome::not_supported, .reason = "No."}}};
    table.rows[2].flags = {"late_poll"};
    CHECK_THAT(format_rows(table, {}), has_text("     <not counted>      p/f/") && has_text("  (0.00%)\n"));
    CHECK_THAT(format_rows(table, commas), has_text("<not counted>,,p/f/,0,0.00,,\n"));
    CHECK_THAT(format_rows(table, json_lines),
               has_text(R"("reason" : "Mux is off."})") && has_text(R"("flags" : ["late_poll"]})"));

    const auto notes = notes_on(table.rows, Layout::Style::human);
    REQUIRE(notes.size() == 3);
    CHECK(notes[0] == "p/f/, p/f/: not counted: Mux is off.");
    CHECK_THAT(notes[1], has_text("p/e/: warning (late_poll)"));
    CHECK(notes[2] == "x: not supported: No.");
    CHECK(notes_on(table.rows, Layout::Style::separated) == std::vector{notes[0], notes[1]});
    CHECK(notes_on(table.rows, Layout::Style::json).empty());
}

TEST_CASE("JSON keeps any label as text and any count exact") {
    const Table table{.rows = {exact_row("a\"b\\\n\xff", 18446744073709551615.0L)}};
    const auto object = nlohmann::json::parse(format_rows(table, json_lines));
    CHECK(object.at("event").get<std::string>() == "a\"b\\\n\uFFFD");
    CHECK(object.at("counter-value").get<std::string>() == "18446744073709551615.000000");
}

TEST_CASE("the locale groups digits in human output only") {
    struct Thousands : std::numpunct<char> {
        std::string do_grouping() const override { return "\3"; }
    };
    Layout layout{.separator = ";", .locale = std::locale(std::locale::classic(), new Thousands)};
    const Table table{.rows = {exact_row("cs", 1234567)}};
    CHECK(format_rows(table, layout).starts_with("         1,234,567      cs"));
    layout.style = Layout::Style::separated;
    CHECK(format_rows(table, layout).starts_with("1234567;"));
}

TEST_CASE("hardware events get perf's metrics, but not from a count with other excludes") {
    Table table = perfs_table();
    table.rows.insert(table.rows.end(),
                      {exact_row("cpu-cycles", 1714710), exact_row("instructions", 2572065),
                       exact_row("branch-instructions", 1000), exact_row("branch-misses", 25)});
    CHECK_THAT(format_rows(table, {}), has_text("#    2.000 GHz") && has_text("#    1.50  insn per cycle") &&
                                           has_text("#    2.50% of all branches"));
    CHECK_THAT(format_rows(table, commas), has_text(",1.50,insn per cycle\n"));
    table.rows[3].exclude.kernel = true;
    CHECK_THAT(format_rows(table, {}), !has_text("insn per cycle"));
}

}  // namespace
}  // namespace perfcore::cli
