// Every option of `perf stat`, run under perf and under perfcore.

#include <regex>
#include <set>

#include <sys/stat.h>

#include "tests/support/manual.hpp"
#include "tests/support/perfcore_runs.hpp"
#include "tests/support/real_cgroups.hpp"

namespace perfcore::testing {
namespace {

// This event's counts repeat exactly.
const std::string kills_script = "kill -0 $$; kill -0 $$; kill -CONT $$";
const std::string kill_counts = "-e syscalls:sys_enter_kill ";
const std::string killer = " sh -c '" + kills_script + "'";
// With -I, perf 6.1 counts nothing if the command has ended before it first looks.
const std::string slow_killer = " sh -c '" + kills_script + "; sleep 0.5'";

struct Usage {
    std::string options;  ///< The long names of those that it tries, with spaces between them.
    std::string line;     ///< It follows `stat -x';'` or `stat -j` in a shell.
    bool counts_repeat = true;
};

const std::vector<Usage> usages{
    {"event field-separator json-output big-num scale", kill_counts + "--scale" + killer},
    {"no-inherit", kill_counts + "-i sh -c '(kill -0 $$); kill -0 $$'"},
    {"filter",
     kill_counts + "--filter 'sig == 0' " + kill_counts + "--filter 'sig != 0' --filter 'pid > 0'" + killer},
    {"filter", "-e '{syscalls:sys_enter_kill,syscalls:sys_enter_tgkill}' --filter 'sig == 0'" + killer},
    {"log-fd", kill_counts + "--log-fd 0" + killer},
    {"group", kill_counts + "-g -e syscalls:sys_enter_getppid" + killer},
    {"repeat table", kill_counts + "-r 2 --table" + killer},
    {"null", "-n" + killer},
    {"quiet", kill_counts + "--quiet" + killer},
    {"sync hybrid-merge metric-no-group metric-no-merge no-merge",
     kill_counts + "-S --hybrid-merge --metric-no-group --metric-no-merge --no-merge" + killer},
    {"pre post", kill_counts + "--pre 'echo 1,before >&2' --post 'echo 2,after >&2'" + killer},
    {"output append", kill_counts + "-o $D/out" + killer + "; $STAT --append -o $D/out " + kill_counts +
                          "true; cat $D/out >&2"},
    {"log-fd", kill_counts + "--log-fd 3" + killer + " 3>&2 2>/dev/null"},
    {"delay", kill_counts + "-D 400 sh -c 'kill -0 $$; sleep 1; kill -0 $$; kill -0 $$'"},
    {"timeout", kill_counts + "--timeout 500 sh -c 'kill -0 $$; exec sleep 9' 2>&1 | grep -v Terminated >&2"},
    {"control",
     kill_counts +
         "-D -1 --control fifo:$D/ctl,$D/ack sh -c 'kill -0 $$; echo enable >$D/ctl; read a <$D/ack; " +
         kills_script + "; echo disable >$D/ctl; read a <$D/ack; kill -0 $$'"},
    {"control",
     kill_counts +
         "-D -1 --control fd:5,6 sh -c 'echo enable >&5; read a <&6; kill -0 $$' 5<>$D/ctl 6<>$D/ack"},
    {"interval-print summary", kill_counts + "-I 5000 --summary" + slow_killer},
    {"no-csv-summary", kill_counts + "-I 5000 --summary --no-csv-summary" + slow_killer},
    {"interval-count", kill_counts + "-I 100 --interval-count 2 -p $IDLE"},
    {"interval-clear", kill_counts + "-I 5000 --interval-clear" + slow_killer + " >$D/out; cat $D/out >&2"},
    {"pid per-thread", kill_counts + "--per-thread -p $IDLE true"},
    {"tid", kill_counts + "-t $IDLE true"},
    {"cgroup all-cpus", kill_counts + "-e cs -a -G $CGROUP true"},
    {"for-each-cgroup", kill_counts + "-a --for-each-cgroup $CGROUP true"},
    {"verbose", kill_counts + "-v" + killer + " 2>&1 | grep sys_enter_kill.*[0-9] >&2", false},
    {"all-user", "-e cs,cs:k --all-user sleep 0.01"},
    {"all-kernel", "-e faults:u --all-kernel true", false},
    {"cpu no-aggr", "-e cs -C 0 -A true", false},
    {"per-core", "-e cs,faults -a --per-core true", false},
    {"per-die", "-e cs,faults -a --per-die true", false},
    {"per-socket", "-e cs,faults -a --per-socket true", false},
    {"per-node", "-e cs,faults -a --per-node true", false},
    {"percore-show-thread", "-e software/config=3,percore=1/ -a -A --percore-show-thread true", false},
    {"detailed", "-e cs -ddd true", false},
    {"",
     "-e \"'{cs,faults}'\",'{cs,faults}:S',cs:pp,page-faults/period=200003/,cs/metric-id=x/,duration_time "
     "true",
     false},
};

/// Without a hardware PMU perf 6.1 has no metric and prints empty columns, so these are tried on an emulated
/// machine below, against the layouts in its source.
const std::set<std::string> tried_on_the_emulator{"metrics", "metric-only"};

/// The rows, with what differs from run to run replaced.
Words shape_of(const std::string& text, bool keep_counts) {
    static const std::regex ours_alone(R"x(, "(reason|margin)" : ("[^"]*"|null))x");
    static const std::regex count(R"((counter-value" : "|^( *summary;| *[0-9]+\.[0-9]{9};)?)([0-9]+))");
    static const std::regex number(R"(([0-9]{3,}(\.[0-9]+)?|[0-9]+\.[0-9]+))");
    Words lines;
    for (std::string line : lines_of(text)) {
        const bool is_remark = line.empty() || line.starts_with('#') || line.starts_with("Events ") ||
                               line.starts_with("libtraceevent") || line.starts_with("  [syscalls:");
        if (is_remark) continue;
        line = std::regex_replace(line, ours_alone, "");
        std::smatch found;
        const std::string kept =
            keep_counts && std::regex_search(line, found, count) ? found.str(3) + ": " : "";
        lines.push_back(kept + std::regex_replace(line, keep_counts ? number : std::regex("[0-9.]+"), "N"));
    }
    return lines;
}

std::set<std::string> long_options_in(const std::string& text, const std::string& pattern) {
    const std::regex option(pattern);
    return {std::sregex_token_iterator(text.begin(), text.end(), option, 1), std::sregex_token_iterator()};
}

}  // namespace

TEST_CASE_METHOD(RealCgroups, "Each option that works gives perf's rows, with -x and with -j") {
    if (!are_available()) return;
    const TestDaemon daemon({});
    const Process idle({"sleep", "600"});
    for (const auto& [options, line, counts_repeat] : usages) {
        for (const char* layout : {"-x;", "-j"}) {
            const auto shape_under = [&](const std::string& program) {
                const Scratch folder;
                for (const char* fifo : {"ctl", "ack"}) ::mkfifo((folder.root() / fifo).c_str(), 0600);
                return shape_of(
                    run({"env", our_programs_first, "PERFCORE_SOCKET=" + daemon.socket(),
                         "D=" + folder.root().string(), "CGROUP=" + name(),
                         fmt::format("IDLE={}", idle.pid()), fmt::format("STAT={} stat {}", program, layout),
                         "sh", "-c", "$STAT " + line})
                        .err,
                    counts_repeat);
            };
            CAPTURE(layout, line);
            const Words perfs = shape_under("perf");
            CHECK(shape_under("perfcore") == perfs);
            CHECK(perfs.empty() == (options == "null" || options == "quiet"));
        }
    }
}

TEST_CASE("Each option of perf stat is compared with perf, or is refused by name and listed") {
    std::set<std::string> tried = tried_on_the_emulator;
    for (const Usage& usage : usages)
        std::ranges::copy(split(usage.options, ' '), std::inserter(tried, tried.end()));
    auto options = long_options_in(run({"perf", "stat", "-h"}).output(), R"(\n +(?:-\w, )?--([-a-z]+))");
    REQUIRE(options.size() > 50);
    const auto listed = long_options_in(contents(PERFCORE_SOURCE_DIR "/docs/perf-stat.md"),
                                        R"(\n\| (?:`-\w`, )?`--([-a-z]+))");
    options.insert(listed.begin(), listed.end());
    for (const std::string& option : options) {
        CAPTURE(option);
        CHECK(tried.contains(option) != listed.contains(option));
        if (tried.contains(option)) continue;
        const Finished refused = run({built("perfcore"), "stat", "--" + option, "echo", "it ran"});
        CHECK(refused.status == 129);
        CHECK_THAT(refused.output(), has_text("--" + option + " is not supported") && !has_text("it ran"));
    }
}

TEST_CASE("--metric-only has perf's columns, and --no-scale what was counted") {
    Connected rig({"generic", "", false});
    const Words options{
        "-a",    "-x;", "--metric-only", "-e", "cycles,instructions,branches,branch-misses,cpu-clock",
        "sleep", "0.1"};
    const auto ours = rows_in(run(rig.perfcore(Words{"stat"} + options)).err);
    CHECK(ours.at(0) == Words{"GHz", "insn per cycle", "branch-misses of all branches", ""});
    REQUIRE(ours.at(1).size() == 4);
    CHECK(std::stod(ours[1][0]) == Approx(2).epsilon(0.05));
    CHECK(std::stod(ours[1][1]) == Approx(1.5).epsilon(0.05));

    const TestDaemon manual({"generic", "[[policy]]\npmu = 'emu_cpu'\ncounters = 2\n"});
    CHECK(lines_of(stat_for(manual, {"-j", "--no-notes", "-A", "--metric-only", "-M", "ipc"}, 1s)) ==
          Words{R"({"cpu" : "0", "ipc" : "1.500"})", R"({"cpu" : "1", "ipc" : "1.500"})"});
    const auto rows = rows_in(stat_for(
        manual, {"-x;", "-C0", "--no-scale", "-e", "cycles:ukh,instructions,branches,branch-misses"}, 16s));
    CHECK(rows.at(0).at(0) == "16000000000");
    CHECK(rows[0].at(4) == "50.00");
}

TEST_CASE("Rows by core, die and node follow the topology, and uncore PMUs go by their short names") {
    const TestDaemon daemon({"sandybridge-ep"});
    const auto by = [&](const char* option) {
        Words places;
        for (const Words& row : rows_in(stat_for(daemon, {"-x;", option, "-e", "/imc/cas_count_read/"}, 1s)))
            places.push_back(row.at(0) + ' ' + row.at(4));
        return places;
    };
    CHECK(by("--per-die") == Words{"S0-D0 imc/cas_count_read/", "S1-D0 imc/cas_count_read/"});
    CHECK(by("--per-node") == Words{"N0 imc/cas_count_read/", "N1 imc/cas_count_read/"});
}

TEST_CASE("Notes can be silenced, a blocked SIGINT stays blocked, and numbers have one decimal point") {
    const Words stat{built("perfcore"), "--emulate", "generic", "stat", "-e", "cycles,cpu-clock"};
    for (const Words& command : {stat + Words{"-x,", "--no-notes", "true"},
                                 Words{"env", "PERFCORE_NO_NOTES=1"} + stat + Words{"-x,", "true"}})
        CHECK(lines_of(run(command).err).size() == 2);

    const Finished blocked = run(Words{"env", "--block-signal=INT"} + stat +
                                 Words{"sh", "-c", "kill -INT $PPID; sleep 0.1; echo survived"});
    CHECK(blocked.out == "survived\n");
    CHECK(blocked.status == 0);

    const Scratch locales;
    NEEDS(run({"localedef", "-i", "de_DE", "-f", "ISO-8859-1", locales.root() / "de_DE"}).status == 0,
          "the sources of locales.")
    const std::string german = run(Words{"env", "LOCPATH=" + locales.root().string(), "LC_ALL=de_DE"} + stat +
                                   Words{"--no-notes", "true"})
                                   .err;
    CHECK(std::regex_search(german,
                            std::regex(R"(\d,\d\d msec cpu-clock +# +\d,\d{3} CPUs[^]*0,\d{9} seconds)")));
}

TEST_CASE("The command's user and system times are events, and list has JSON") {
    const TestDaemon daemon({});
    NEEDS_KERNEL(daemon)
    const auto rows = stat_rows(daemon, {"-e", "user_time,system_time,task-clock", "sh", "-c",
                                         "for i in $(seq 200000); do kill -0 $$; done"});
    CHECK((std::stod(rows.at(0).at(0)) + std::stod(rows.at(1).at(0))) / 1e6 ==
          Approx(std::stod(rows.at(2).at(0))).epsilon(0.3));

    const Json list =
        Json::parse(run({built("perfcore"), "--emulate", "thunderx2", "list", "read_hit", "--json"}).out);
    CHECK(list.at(0)["EventName"] == "uncore_l3c_0/read_hit/");
    CHECK(list[0]["Encoding"] == "uncore_l3c_0/event=0x17/");
}

TEST_CASE("A breakpoint and a name of libpfm4's are refused for what they are") {
    const auto [event, complaint] = GENERATE(table<std::string, std::string>(
        {{"mem:0x1000:rw", "breakpoint"}, {"skl::INST_RETIRED:ANY_P", "libpfm4"}}));
    CHECK_THAT(run({built("perfcore"), "stat", "-e", event, "true"}).err,
               has_text(complaint) && !has_text("modifier"));
}

}  // namespace perfcore::testing
