// What people run with an unmodified perf, on the real clock.

#include <regex>

#include <unistd.h>

#include "tests/support/needs.hpp"
#include "tests/support/perf_runs.hpp"

namespace perfcore::testing {
namespace {

/// perfcore as it is installed, where any user can run it. Each command has a private daemon.
class Installation {
public:
    explicit Installation(bool as_other_user) {
        namespace fs = std::filesystem;
        fs::permissions(prefix_.root(), fs::perms::all);
        for (const fs::path file : {"bin/perfcore", "bin/perfcored", "lib/perfcore/libperfcore-preload.so"}) {
            fs::create_directories(prefix_.root() / file.parent_path());
            fs::copy_file(PERFCORE_BIN_DIR / (".." / file), prefix_.root() / file);
        }
        REQUIRE(run({"chmod", "-R", "a+rX", prefix_.root()}).status == 0);
        if (as_other_user) start_ = {"setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"};
        start_ = start_ + Words{"env",
                                "-C",
                                prefix_.root(),
                                "TMPDIR=" + prefix_.root().native(),
                                "HOME=" + prefix_.root().native(),
                                "bin/perfcore"};
    }

    Finished grace(const std::string& line) const {
        return run(start_ + Words{"--emulate", "grace", "exec"} + shell(line));
    }
    Finished on(const TestDaemon& daemon, const std::string& line) const {
        return run(start_ + Words{"--socket", daemon.socket(), "exec"} + shell(line));
    }
    Finished sandybridge(const std::string& line) const {
        return run(start_ + Words{"--emulate", "sandybridge-ep", "exec"} + shell(line));
    }

private:
    Scratch prefix_;
    Words start_;
};

std::ptrdiff_t lines_like(const std::string& pattern, const Finished& run) {
    UNSCOPED_INFO(run.output());
    const std::regex line(pattern);
    if (run.status != 0) return -1;
    return std::ranges::count_if(lines_of(run.output()),
                                 [&](const std::string& each) { return std::regex_search(each, line); });
}

bool all_counted(const std::vector<CsvRow>& rows, std::size_t expected) {
    return rows.size() == expected && std::ranges::all_of(rows, [](const CsvRow& row) {
               return !row.value.starts_with('<') && row.number() > 0 && row.percent == 100;
           });
}

/// How many counters the rows kept busy. Load skews the shares, which the manual clock checks exactly.
double counters_used(const std::vector<CsvRow>& rows) {
    double percent = 0;
    for (const CsvRow& row : rows) {
        CHECK(row.percent > 0);
        CHECK(row.percent < 100);
        percent += row.percent;
    }
    return percent / 100;
}

}  // namespace

TEST_CASE("An unmodified perf lists and counts the daemon's PMUs") {
    const bool as_other_user = GENERATE(false, true);
    CAPTURE(as_other_user);
    NEEDS(!as_other_user || geteuid() == 0, "root, to run perf as another user.")
    const Installation perfcore(as_other_user);
    const std::string family = as_offered("nvidia_scf_pmu");
    const std::string scf = family + "_0";
    const std::string reads = scf + "/cmem_rd_data/";
    const auto stat = [&](const std::string& options, const std::string& events, double seconds = 0.02) {
        return perfcore.grace(fmt::format("perf stat -a {} -e '{}' sleep {}", options, events, seconds));
    };
    const auto two_intervals = [&](const std::string& options) {
        return perfcore.grace(
            fmt::format("perf stat -a -I 100 {} -e {} sh -c 'until [ $(grep -c cmem out) -ge 2 ]; do sleep "
                        "0.05; done' 2>out && cat out",
                        options, reads));
    };

    CHECK(lines_like(family + "(_0)?/cmem_rd_data/", perfcore.grace("perf list pmu")) == 1);

    CHECK(lines_like(R"(^ +[1-9]\d+ +)" + reads + " *$", stat("", reads)) == 1);
    CHECK(lines_like(R"(^[1-9]\d+,,)" + reads + R"(,\d+,100.00,)", stat("-x,", reads)) == 1);
    CHECK(lines_like(R"(^\{"counter-value" : "[1-9]\d+.0+", .*"event" : ")" + reads, stat("-j", reads)) == 1);
    CHECK(lines_like(R"(^ +\d\.\d{9} +[1-9]\d+ +)" + reads, two_intervals("")) >= 2);
    CHECK(lines_like(R"(^\{"interval" : .*"counter-value" : "[1-9])", two_intervals("-j")) >= 2);
    CHECK(lines_like(R"(^ +[1-9]\d+ +)" + reads + R"( +(\( \+- +[\d.]+% \))? *$)", stat("-r 2", reads)) == 1);
    CHECK(lines_like(R"(^S0 +1 +[1-9]\d+ +)" + reads, stat("--per-socket", reads)) == 1);

    const std::string filtered = as_offered("nvidia_pcie_pmu") + "_0/event=0x0,root_port=3,name=foo/";
    const auto named = csv_rows(stat("-x';'", filtered + "," + reads));
    CHECK(all_counted(named, 2));
    CHECK(named[0].label == "foo");
    CHECK(all_counted(csv_rows(stat("-x';'", fmt::format("{{{},{}/cycles/}}", reads, scf))), 2));

    const auto six = csv_rows(stat("-x';'", numbered_events(scf, 6), 0.5));
    CHECK(six.size() == 6);
    CHECK(counters_used(six) == Approx(4).margin(0.9));
    const auto weak = csv_rows(stat("-x';'", "{" + numbered_events(scf, 5) + "}:W", 0.5));
    CHECK(weak.size() == 5);
    CHECK(counters_used(weak) == Approx(4).margin(0.9));

    CHECK(all_counted(csv_rows(stat("-x';'", family + "/cmem_rd_data/")), 1));
    CHECK(all_counted(csv_rows(stat("-x';' --no-merge", family + "/cmem_rd_data/")), 2));

    const std::string bandwidth = as_offered("uncore_imc") + "_0/cas_count_read/";
    CHECK(lines_like(R"(^ +\d+\.\d\d MiB +)" + bandwidth,
                     perfcore.sandybridge("perf stat -a -e " + bandwidth + " sleep 0.1")) == 1);

    // perf 6.1 loses the status of a command that ends before perf waits for it.
    const std::string until_awaited =
        "for i in $(seq 200); do grep -q wait /proc/$PPID/wchan && break; sleep 0.01; done";
    CHECK(perfcore.grace(fmt::format("perf stat -a -e {} sh -c '{}; exit 3'", reads, until_awaited)).status ==
          3);
}

TEST_CASE("Another user's perf has what the daemon's access rules grant, and no more") {
    NEEDS_ROOT()
    const Installation perfcore(true);
    const TestDaemon daemon(
        {"generic", "[[access]]\nusers = [54321]\npmus = ['emu_cpu']\nsystem_wide = true\n", false});
    std::filesystem::permissions(daemon.folder().root(), std::filesystem::perms::others_exec,
                                 std::filesystem::perm_options::add);
    const std::string stat = "perf stat -a -x';' -e emu_cpu/event=8/";
    CHECK(csv_rows(perfcore.on(daemon, stat + "u sleep 0.02")).at(0).seconds_running > 0);
    const Finished refused = perfcore.on(daemon, stat + "k sleep 0.02");
    CHECK(refused.status == 255);
    CHECK_THAT(refused.err, has_text("[[access]]"));
}

TEST_CASE("One perf counts the daemon's events beside the kernel's") {
    NEEDS(run({"perf", "stat", "-a", "-e", "task-clock", "true"}).status == 0,
          "a kernel that lets this user count whole CPUs.")
    const TestDaemon daemon(real_time_grace());
    const std::string reads = as_offered("nvidia_scf_pmu") + "_0/cmem_rd_data/";
    const auto stat = [&](const std::string& arguments) {
        return csv_rows(exec_on(daemon, "perf stat -x';' " + arguments + " sleep 0.1"));
    };

    const auto both = stat("-a -e " + reads + ",task-clock");
    CHECK(all_counted(both, 2));
    CHECK(both.at(1).unit == "msec");
    CHECK(all_counted(stat("-a -e '{" + reads + ",task-clock}'"), 2));

    const auto in_task = stat("-e " + reads + ",task-clock");
    CHECK(in_task.at(0).value == "<not supported>");
    CHECK(in_task.at(1).number() > 0);
}

TEST_CASE("perf's rates are those of perfcore stat") {
    struct Case {
        DaemonSetup machine;
        std::string family;
        std::string rest;
    };
    const auto [machine, family, rest] =
        GENERATE(Case{real_time_grace(), "nvidia_scf_pmu", "_0/cmem_rd_data/"},
                 Case{real_time_grace(), "nvidia_scf_pmu", "/cmem_rd_data/"},
                 Case{{"sandybridge-ep", "", false}, "uncore_imc", "_1/cas_count_read/"},
                 Case{{"generic", "", false}, "emu_cpu", "/event=0x8/"});
    const TestDaemon daemon(machine);
    const std::string event = family + rest;
    CAPTURE(event);

    const CsvRow ours =
        csv_rows(run(daemon.perfcore({"stat", "-a", "-x;", "-e", event, "sleep", "0.2"}))).at(0);
    const CsvRow perfs =
        csv_rows(exec_on(daemon, "perf stat -a -x';' -e " + as_offered(family) + rest + " sleep 0.2")).at(0);
    CHECK(ours.rate() > 0);
    CHECK(perfs.rate() == Approx(ours.rate()).epsilon(0.01));
    CHECK(perfs.unit == ours.unit);
}

}  // namespace perfcore::testing
