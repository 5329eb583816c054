#include "client/cli/options.hpp"

#include "tests/support/catch.hpp"

namespace perfcore::cli {
namespace {

using testing::has_text;
using Words = std::vector<std::string>;

StatOptions stat_options(Words words) {
    words.insert(words.begin(), "stat");
    return std::get<StatOptions>(parse_command_line(words).action);
}

TEST_CASE("stat takes perf's short, attached and long options") {
    const auto options = stat_options(
        GENERATE(Words{"-a", "-e", "cs,faults", "-e", "{a,b}:W", "-x", ",", "-I", "100", "-C", "2,0-1", "-i",
                       "-o", "f"},
                 Words{"-aiecs,faults", "-e{a,b}:W", "-x,", "-I100", "-C2,0-1", "-of"},
                 Words{"--all-cpus", "--event=cs,faults", "--event", "{a,b}:W", "--field-separator=,",
                       "--interval-print", "100", "--cpu", "2,0-1", "--no-inherit", "--output", "f"}));
    CHECK(options.all_cpus);
    CHECK(options.event_lists == Words{"cs,faults", "{a,b}:W"});
    CHECK(options.separator == ",");
    CHECK(options.interval == std::chrono::milliseconds(100));
    CHECK(options.cpus == std::vector{0, 1, 2});
    CHECK_FALSE(options.inherit);
    CHECK(options.output == "f");
    CHECK(options.command.empty());
}

TEST_CASE("stat reads values as perf does") {
    CHECK(stat_options({"-x", ";"}).separator == ";");
    CHECK(stat_options({"-x", "\\t"}).separator == "\t");
    CHECK(stat_options({"-x:", "-x,"}).separator == ",");
    CHECK(stat_options({"-p", "7,3,7"}).pids == std::vector{7, 3});
    CHECK_FALSE(stat_options({"-I", "0"}).interval);
    CHECK(stat_options({"--json-output"}).json);
    CHECK(stat_options({}).group_digits);
    CHECK_FALSE(stat_options({"--no-big-num"}).group_digits);
}

TEST_CASE("stat takes perf's options for timing and dividing the counts") {
    const auto options = stat_options(GENERATE(Words{"-aA", "-r3", "-D20", "-Mipc", "-M", "a,b"},
                                               Words{"--per-socket", "--no-aggr", "--repeat=3", "--delay",
                                                     "20", "--metrics=ipc", "--metrics", "a,b"}));
    CHECK(options.breakdown.by == Aggregation::cpu);
    CHECK(options.runs == 3);
    CHECK(options.delay == std::chrono::milliseconds(20));
    CHECK(options.metric_lists == Words{"ipc", "a,b"});
    CHECK(stat_options({"-A", "--per-socket"}).breakdown.by == Aggregation::socket);
    CHECK_FALSE(stat_options({"--timeout", "0", "--interval-count", "0"}).timeout);
}

TEST_CASE("only the exact pattern 'metrics' lists metrics") {
    const auto list =
        std::get<ListOptions>(parse_command_line({"--metrics", "f", "list", "metrics", "l3"}).action);
    CHECK((list.metrics && list.pattern == "l3" && list.metric_files == Words{"f"}));
    CHECK_FALSE(std::get<ListOptions>(parse_command_line({"list", "metric"}).action).metrics);
}

TEST_CASE("the command's words are left alone") {
    const Words command = GENERATE(Words{"ls", "-a", "-e", "--help", "--", "--socket"}, Words{"list"},
                                   Words{"echo", "[1,2]", "", "{}", "%%", "++"});
    for (Words words : {Words{"-e", "cs"}, Words{"-e", "cs", "--"}}) {
        words.insert(words.end(), command.begin(), command.end());
        const auto options = stat_options(words);
        CHECK(options.command == command);
        CHECK(options.event_lists == Words{"cs"});
        CHECK_FALSE(options.all_cpus);
    }
    CHECK(stat_options({"--", "-a"}).command == Words{"-a"});
}

TEST_CASE("the options before the command choose the daemon") {
    const auto invocation =
        parse_command_line({"--config", "a", "--emulate", "m", "--config", "b", "list", "l3c"});
    CHECK(invocation.daemon.configs == Words{"a", "b"});
    CHECK(invocation.daemon.emulate == "m");
    CHECK(std::get<ListOptions>(invocation.action).pattern == "l3c");
    CHECK(std::get<StatusOptions>(parse_command_line({"status", "--json"}).action).json);
}

TEST_CASE("help and the version need no daemon") {
    CHECK_THAT(std::get<Help>(parse_command_line({"--help"}).action).text, has_text("status"));
    CHECK_THAT(std::get<Help>(parse_command_line({"stat", "-h"}).action).text, has_text("--interval-print"));
    CHECK_THAT(std::get<Help>(parse_command_line({"--version"}).action).text, has_text("perfcore "));
}

TEST_CASE("a mistake on the command line is named") {
    const auto [words, text] = GENERATE(table<Words, std::string>({
        {Words{}, "Give a command"},
        {{"stta"}, "Did you mean 'stat'"},
        {{"--socket", "s", "--emulate", "m", "list"}, "excludes"},
        {{"list", "a", "b"}, "'b' is one argument too many"},
        {{"stat", "--bogus", "true"}, "no option '--bogus'"},
        {{"stat", "-e"}, "--event"},
        {{"stat", "-e", "{cs"}, "closing '}'"},
        {{"stat", "-x,", "-j"}, "excludes"},
        {{"stat", "-I", "1s"}, "milliseconds"},
        {{"stat", "-I", "-1"}, "milliseconds"},
        {{"stat", "-r", "-1"}, "number of times"},
        {{"stat", "-D", "-2"}, "-D 1000"},
        {{"stat", "-D", "1s"}, "-D 1000"},
        {{"stat", "--interval-count", "2"}, "Add -I"},
        {{"stat", "--timeout", "100", "-I", "10"}, "does not go with -I"},
        {{"stat", "--timeout", "9"}, "at least 10 ms"},
        {{"stat", "--metrics", "mine.toml"}, "perfcore --metrics FILE stat"},
        {{"list", "metrics", "a", "b"}, "'b' is one argument too many"},
        {{"stat", "-p", "1,"}, "process ids"},
        {{"stat", "-p", "0"}, "process ids"},
        {{"stat", "-C", "3-1"}, "3-1"},
        {{"stat", "-C", ""}, "CPU"},
        {{"stat", "-p", ""}, "process ids"},
        {{"stat", "-I", ""}, "milliseconds"},
    }));
    CHECK_THROWS_AS(parse_command_line(words), UsageError);
    CHECK_THROWS_WITH(parse_command_line(words), has_text(text));
}

}  // namespace
}  // namespace perfcore::cli
