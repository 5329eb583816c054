// `perfcore stat` on this machine's kernel, beside the real perf.

#include <regex>
#include <set>
#include <span>

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "core/base/file_descriptor.hpp"
#include "tests/client/programs.hpp"

namespace perfcore::testing {
namespace {

bool runs_unless(bool lacking, const std::string& reason) {
    if (lacking) {
        WARN("NOT TESTED: " << reason);
        SUCCEED();
    }
    return !lacking;
}

bool kernel_counts(int pid = 0, int cpu = -1) {
    perf_event_attr clock{.type = PERF_TYPE_SOFTWARE, .size = sizeof(perf_event_attr)};
    const FileDescriptor event(static_cast<int>(syscall(SYS_perf_event_open, &clock, pid, cpu, -1, 0)));
    const int code = errno;
    return runs_unless(!event, "the kernel refuses perf_event_open: " + errno_text(code));
}

// perf is the judge, since on a fresh machine tracefs is not mounted until something needs it.
bool kernel_traces_system_calls() {
    const Finished perf = run({"perf", "stat", "-e", "syscalls:sys_enter_read", "true"});
    return runs_unless(perf.status != 0, "perf cannot count a system call's tracepoint either: " + perf.err);
}

bool perf_is_installed() {
    return runs_unless(run({"perf", "--version"}).status != 0, "perf is not installed");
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
    if (!kernel_counts() || !perf_is_installed()) return;
    if (!runs_unless(!run({"perf", "--version"}).out.starts_with("perf version 6.1."), "perf is not 6.1"))
        return;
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

TEST_CASE("--no-inherit leaves the children out") {
    if (!kernel_counts()) return;
    const TestDaemon daemon({});
    const auto rows =
        rows_in(run(daemon.perfcore(Words{"stat", "-x;", "-i", "-e", "faults"} + children)).err);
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
    const auto rows =
        rows_in(run(daemon.perfcore({"stat", "-x;", "-e", "syscalls:sys_e*_getppid", "true"})).err);
    REQUIRE(rows.size() == 2);
    CHECK(std::set{rows[0].at(2), rows[1].at(2)} ==
          std::set<std::string>{"syscalls:sys_enter_getppid", "syscalls:sys_exit_getppid"});
}

TEST_CASE("with counters = 2 the daemon multiplexes the kernel's events") {
    if (!kernel_counts(-1, 0)) return;
    const TestDaemon daemon({.config = "[[policy]]\npmu = \"software\"\ncounters = 2\n"});
    const auto rows =
        rows_in(run(daemon.perfcore({"stat", "-x;", "-C0", "-e",
                                     "cpu-clock,faults,cs,migrations,duration_time", "sleep", "1"}))
                    .err);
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

}  // namespace
}  // namespace perfcore::testing
