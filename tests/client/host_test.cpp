// `perfcore stat` on this machine's kernel, beside the real perf.

#include <algorithm>
#include <filesystem>
#include <map>
#include <regex>
#include <set>
#include <span>

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/file_descriptor.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {
namespace {

bool kernel_counts(int pid = 0, int cpu = -1) {
    perf_event_attr clock{.type = PERF_TYPE_SOFTWARE, .size = sizeof(perf_event_attr)};
    const FileDescriptor event(static_cast<int>(syscall(SYS_perf_event_open, &clock, pid, cpu, -1, 0)));
    const int code = errno;
    return needs(static_cast<bool>(event), "perf_event_open, which the kernel refuses: " + errno_text(code));
}

// perf is the judge, since on a fresh machine tracefs is not mounted until something needs it.
bool kernel_traces_system_calls() {
    const Finished perf = run({"perf", "stat", "-e", "syscalls:sys_enter_read", "true"});
    return needs(perf.status == 0,
                 "the tracepoints of system calls, which perf cannot count either: " + perf.err);
}

bool perf_is_installed() { return needs(run({"perf", "--version"}).status == 0, "perf."); }

bool perf_is_6_1() {
    return perf_is_installed() &&
           needs(run({"perf", "--version"}).out.starts_with("perf version 6.1."), "perf 6.1.");
}

const Words children{built("test-workload"), "children"};

TEST_CASE("a command and its children count as under perf") {
    if (!kernel_counts() || !kernel_traces_system_calls() || !perf_is_installed()) return;
    const TestDaemon daemon({});
    const Words stat = Words{"stat", "-x;", "-e",
                             GENERATE("task-clock,page-faults,context-switches,syscalls:sys_enter_read",
                                      "{task-clock,page-faults},{context-switches,syscalls:sys_enter_read}"),
                             "--"} +
                       children;
    const auto ours = rows_in(run(daemon.perfcore(stat)).err);
    const auto perfs = rows_in(run(Words{"perf"} + stat).err);
    REQUIRE(ours.size() == 4);
    REQUIRE(perfs.size() == 4);
    CHECK(std::stod(ours[0][0]) > 0);
    CHECK(std::stod(ours[1][0]) > 6000);
    CHECK(std::stod(ours[1][0]) == Approx(std::stod(perfs[1][0])).epsilon(0.02));
    CHECK(ours[3][0] == perfs[3][0]);
    for (std::size_t row = 0; row < 4; ++row) {
        CHECK(ours[row].size() == perfs[row].size());
        for (const std::size_t unit_label_or_share : {1U, 2U, 4U}) {
            CHECK(ours[row].at(unit_label_or_share) == perfs[row].at(unit_label_or_share));
        }
    }
}

TEST_CASE("every layout has the shape of perf 6.1's") {
    if (!kernel_counts() || !perf_is_6_1()) return;
    const TestDaemon daemon({});
    const Words style = GENERATE(Words{}, Words{"-x,"}, Words{"-j"});
    const Words interval = GENERATE(Words{}, Words{"-I", "100000"});
    // With -I, perf prints nothing at all for a command that has ended before it first looks.
    const Words stat =
        Words{"stat", "-e", "task-clock,alignment-faults"} + style + interval + Words{"sleep", "0.3"};
    // Numbers lose their digits, but keep their decimals and the column in which they end.
    const auto shape = [](const std::string& text) {
        const std::string zeroed = std::regex_replace(text, std::regex("[0-9]"), "0");
        const std::string padded = std::regex_replace(zeroed, std::regex(" [ 0]{2}0\\."), "   0.");
        return std::regex_replace(padded, std::regex("([^.0])0+"), "$010");
    };
    CHECK(shape(run(daemon.perfcore(stat)).err) == shape(run(Words{"perf"} + stat).err));
}

/// What a script relies on: the lines, their fields or keys, the words, and which numbers have decimals.
std::string fields_of(const std::string& text) {
    std::string kept = "\n";
    for (const std::string& line : split(text, '\n')) {
        if (line.starts_with('{') || (!line.starts_with('#') && line.find(';') != std::string::npos))
            kept += line + '\n';
    }
    kept = std::regex_replace(kept, std::regex("[KMG]/sec"), "/sec");
    return std::regex_replace(std::regex_replace(kept, std::regex("([^.0-9])[0-9]+"), "$010"),
                              std::regex("[0-9]"), "0");
}

TEST_CASE("every mode has the fields of perf 6.1's") {
    if (!kernel_counts(-1, 0) || !perf_is_6_1()) return;
    const TestDaemon daemon({});
    const Words two_intervals{"-I20", "--interval-count", "2"};
    for (const Words& mode :
         {Words{"-A", "true"}, Words{"--per-socket", "true"}, Words{"--no-merge", "true"},
          Words{"-r2", "true"}, Words{"-r2", "-A", "true"}, Words{"-r2", "--per-socket", "true"},
          Words{"-D10", "--timeout", "20"}, two_intervals, two_intervals + Words{"-A"},
          two_intervals + Words{"-r2"}, two_intervals + Words{"--per-socket"}}) {
        for (const char* style : {"-x;", "-j"}) {
            const Words stat = Words{"stat", "-a", style, "-e", "cpu-clock,{cs,faults},duration_time"} + mode;
            CAPTURE(stat);
            const std::string ours = fields_of(run(daemon.perfcore(stat)).err);
            CHECK_THAT(ours, has_text("duration_time"));
            CHECK(ours == fields_of(run(Words{"perf"} + stat).err));
        }
    }
}

// perf knows this metric for one CPU model. It is told that this is that model, with a PMU of software
// events.
TEST_CASE("a metric has the fields of perf 6.1's") {
    if (!kernel_counts(-1, 0) || !perf_is_6_1()) return;
    const Scratch sys;
    std::filesystem::create_directory_symlink("/sys/devices", sys.root() / "devices");
    for (const auto& [name, text] : std::map<std::string, std::string>{{"type", "1"},
                                                                       {"cpumask", "0"},
                                                                       {"format/event", "config:0-7"},
                                                                       {"events/cas_count_read", "event=3"},
                                                                       {"events/cas_count_write", "event=2"}})
        sys.write("bus/event_source/devices/uncore_imc_0/" + name, text + '\n');
    const Words perf{"env", "SYSFS_PATH=" + sys.root().string(), "PERF_CPUID=GenuineIntel-6-2D-7", "perf"};
    NEEDS(run(perf + Words{"list", "metric"}).out.find("DRAM_BW_Use") != std::string::npos,
          "a perf with Intel metrics.")

    const TestDaemon daemon({});
    const std::string file =
        sys.write("m.toml",
                  "[[metric]]\nname = 'DRAM_BW_Use'\nevents = { a = 'cs', b = 'faults' }\n"
                  "formula = '(a + b) / seconds / 1e9'\ncombine = 'sum'\n");
    // perf orders and names the terms in its own way, rounds to two decimals in -x, and adds the duration.
    const auto terms_of = [](const std::string& text) {
        const auto lines = split(fields_of(text), '\n');
        const std::string two = std::regex_replace(lines.at(1) + '\n' + lines.at(2),
                                                   std::regex("uncore_imc[^;\"]*|cs|faults"), "term");
        return std::regex_replace(two, std::regex("\\.0+;DRAM"), ".0;DRAM");
    };
    for (const Words& mode : {Words{"true"}, Words{"-A", "true"}, Words{"--per-socket", "true"},
                              Words{"-r2", "true"}, Words{"-I20", "--interval-count", "1"}}) {
        for (const char* style : {"-x;", "-j"}) {
            const Words stat = Words{"stat", "-C0", style, "-M", "DRAM_BW_Use"} + mode;
            CAPTURE(stat);
            const std::string ours = terms_of(run(daemon.perfcore(Words{"--metrics", file} + stat)).err);
            CHECK_THAT(ours, has_text("DRAM_BW_Use"));
            CHECK(ours == terms_of(run(perf + stat).err));
        }
    }
}

TEST_CASE("a command is counted again in each run, not before the delay, and not on each CPU") {
    if (!kernel_counts()) return;
    const TestDaemon daemon({});
    const auto stat = [&](const Words& words) {
        return run(daemon.perfcore(Words{"stat", "-x;", "-e", "faults"} + words));
    };
    const double once = std::stod(rows_in(stat(children).err).at(0).at(0));
    CHECK(std::stod(rows_in(stat(Words{"-r3"} + children).err).at(0).at(0)) == Approx(once).epsilon(0.02));
    CHECK_THAT(stat(Words{"-D600000"} + children).err,
               has_text("<not counted>;") && has_text("before the delay"));

    // The shell only waits, so these faults are those of a child that was born during the delay.
    Process delayed(daemon.perfcore(
        {"stat", "-x;", "-e", "faults", "-D50", "-I20", "sh", "-c", "(while :; do /bin/true; done); :"}));
    const auto has_faults = [](const Words& row) {
        return row.size() == 8 && row[1] != "<not counted>" && row[1] != "0";
    };
    CHECK_NOTHROW(
        wait_until([&] { return std::ranges::count_if(rows_in(delayed.err()), has_faults) >= 3; }, "faults"));
    kill(-delayed.pid(), SIGTERM);
    delayed.finish();

    const auto refused = stat({"-A", "echo", "ran"});
    CHECK(refused.status == 129);
    CHECK_THAT(refused.output(), has_text("with -a or -C") && !has_text("ran"));
}

TEST_CASE("--no-inherit leaves the children out") {
    if (!kernel_counts()) return;
    const TestDaemon daemon({});
    const auto rows = stat_rows(daemon, Words{"-i", "-e", "faults"} + children);
    CHECK(std::stod(rows.at(0).at(0)) > 0);
    CHECK(std::stod(rows.at(0).at(0)) < 2000);
}

TEST_CASE("-p counts every thread until the process ends, and the intervals add up") {
    if (!kernel_counts() || !kernel_traces_system_calls()) return;
    const TestDaemon daemon({});
    Process threads({built("test-workload"), "threads"});
    threads.await("ready");
    Process stat(daemon.perfcore(
        {"stat", "-x;", "-I20", "-e", "syscalls:sys_enter_getppid", "-p", std::to_string(threads.pid())}));
    stat.await("getppid");
    kill(threads.pid(), SIGUSR1);

    const auto finished = stat.finish();
    CHECK(finished.status == 0);
    long calls = 0;
    for (const auto& row : rows_in(finished.err))
        calls += row.at(1) == "<not counted>" ? 0 : std::stol(row.at(1));
    CHECK(calls == 3000);

    threads.finish();
    CHECK_THAT(run(daemon.perfcore({"stat", "-p", std::to_string(threads.pid())})).err,
               has_text("There is no process"));
}

TEST_CASE("a tracepoint glob gives a row for each") {
    if (!kernel_counts() || !kernel_traces_system_calls()) return;
    const TestDaemon daemon({});
    const auto rows = stat_rows(daemon, {"-e", "syscalls:sys_e*_getppid", "true"});
    REQUIRE(rows.size() == 2);
    CHECK(std::set{rows[0].at(2), rows[1].at(2)} ==
          std::set<std::string>{"syscalls:sys_enter_getppid", "syscalls:sys_exit_getppid"});
}

TEST_CASE("with counters = 2 the daemon multiplexes the kernel's events") {
    if (!kernel_counts(-1, 0)) return;
    const TestDaemon daemon({.config = "[[policy]]\npmu = \"software\"\ncounters = 2\n"});
    const auto rows =
        stat_rows(daemon, {"-C0", "-e", "cpu-clock,faults,cs,migrations,duration_time", "sleep", "1"});
    REQUIRE(rows.size() == 5);
    const double elapsed = std::stod(rows[4][0]);
    double running = 0;
    for (const auto& row : std::span(rows).first(4)) {
        CHECK(std::stod(row.at(4)) < 100);
        running += std::stod(row.at(3));
    }
    CHECK(running == Approx(2 * elapsed).epsilon(0.1));
    CHECK(std::stod(rows[0][0]) * 1e6 == Approx(elapsed).epsilon(0.1));
}

TEST_CASE("with counters = 2 and mux off a command's third event is not counted") {
    if (!kernel_counts()) return;
    const TestDaemon daemon({.config = "[[policy]]\npmu = \"software\"\ncounters = 2\nmux = \"off\"\n"});
    const auto stat = run(daemon.perfcore(Words{"stat", "-x;", "-e", "task-clock,faults,cs"} + children));
    const auto rows = rows_in(stat.err);
    REQUIRE(rows.size() == 3);
    CHECK(std::stod(rows[1][0]) > 6000);
    CHECK(rows[2][0] == "<not counted>");
    CHECK_THAT(stat.err, has_text("# cs: not counted: ") && has_text("mux"));
}

TEST_CASE("the host's events get the nearest names, and its defaults are perf's") {
    if (!kernel_counts()) return;
    const TestDaemon daemon({});
    const auto mistyped = run(daemon.perfcore({"stat", "-e", "page-fualts", "true"}));
    CHECK(mistyped.status == 129);
    CHECK_THAT(mistyped.err, has_text("'page-faults'"));

    const auto defaults = run(daemon.perfcore({"stat", "sh", "-c", "exit 7"}));
    CHECK(defaults.status == 7);
    CHECK_THAT(defaults.err, has_text("stats for 'sh -c exit 7'") && has_text("CPUs utilized") &&
                                 has_text("branch-misses") && has_text("seconds user"));
}

TEST_CASE("stat -p counts 400 threads exactly, with four events and about six descriptors for each") {
    if (!kernel_counts() || !kernel_traces_system_calls()) return;
    Connected rig({.launcher = {"prlimit", "--nofile=2600"}});
    Process threads({built("test-workload"), "threads", "400"});
    threads.await("ready");
    Process stat(rig.perfcore({"stat", "-x;", "-p", std::to_string(threads.pid()), "-e",
                               "syscalls:sys_enter_getppid,task-clock,cs,page-faults"}));
    wait_until([&] { return stat.has_ended() || rig.stats("software")["adds"] == 3 * 401; },
               "the events to start");
    threads.stop(SIGUSR1);
    CHECK(rows_in(stat.finish().err).at(0).at(0) == "400000");
}

}  // namespace
}  // namespace perfcore::testing
