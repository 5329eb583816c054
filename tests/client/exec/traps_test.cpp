// The ways in which perf could print a plausible wrong count. The manual clock makes the right ones exact.

#include <csignal>

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "tests/support/perf_runs.hpp"

namespace perfcore::testing {
namespace {

const Words paused_workload = shell("echo counting; until [ -e $TMPDIR/end ]; do sleep 0.01; done");

Finished resume(Process& paused) {
    std::ofstream(paused.temporary() / "end").close();
    return paused.finish();
}

/// Reads an event every second until the write limit makes it stale. Returns how many seconds that took.
double spend_write_budget(Wire& wire, Handle event) {
    double seconds = 0;
    wait_until(
        [&] {
            wire.advance(1s);
            ++seconds;
            return wire.read(event).contains("flags");
        },
        "the write budget to run out");
    return seconds;
}

struct ManualGrace {
    ManualGrace() {
        Wire wire = daemon.connect();
        for (int n = 1; n <= 6; ++n) wire.set_rate(fmt::format("nvidia_scf_pmu_0/event={}/", n), n * 1000);
    }

    Finished stat(const std::string& options, const std::string& events, Duration time = 1s) const {
        return exec_on(daemon, fmt::format("perf stat -x';' {} -e '{}' {}", options, events, lasting(time)));
    }

    TestDaemon daemon{{.machine = "grace"}};
    std::string scf = as_offered("nvidia_scf_pmu") + "_0";
    std::string one = scf + "/event=1/";
};

}  // namespace

TEST_CASE_METHOD(ManualGrace, "perf's routine failed opens leave no trace") {
    const std::string log = daemon.log();
    const Finished counted = stat("-a", one);
    CHECK(values_of(csv_rows(counted)) == Words{"1000"});
    CHECK(csv_rows(counted)[0].seconds_running == 1);
    CHECK(lines_of(counted.err).size() == 2);
    CHECK_THAT(counted.err, has_text("# perfcore: The PMUs of this perfcored are emulated."));
    CHECK_THAT(daemon.log().substr(log.size()), !has_text("warning"));
}

TEST_CASE_METHOD(ManualGrace, "A list of CPUs counts an uncore PMU once") {
    const Finished twice = stat("-C 0,1", one);
    CHECK(values_of(csv_rows(twice)) == Words{"1000"});
    CHECK_THAT(twice.err, has_text("counted on the first of them only"));
    CHECK(values_of(csv_rows(stat("-C 1", one))) == Words{"1000"});
    CHECK(values_of(csv_rows(stat("-C 0,1 -A", one), 1)) == Words{"1000", "<not counted>"});
    CHECK(values_of(csv_rows(stat("-C 0,1", fmt::format("{0},{{{0},{1}/event=2/}},{0}", one, scf)))) ==
          Words{"1000", "1000", "2000", "1000"});
}

TEST_CASE("A list of CPUs leaves out the PMUs of other sockets") {
    const TestDaemon daemon({.machine = "thunderx2"});
    daemon.connect().set_rate("uncore_l3c_0/read_request/", 16000);
    daemon.connect().set_rate("uncore_l3c_1/read_request/", 32000);
    const auto stat = [&](const std::string& options, const std::string& instance = "") {
        return exec_on(daemon, fmt::format("perf stat -x';' {} -e {}{}/read_request/ {}", options,
                                           as_offered("uncore_l3c"), instance, lasting(1s)));
    };
    const Finished first = stat("-C 0");
    CHECK(values_of(csv_rows(first)) == Words{"16000"});
    CHECK_THAT(first.err, has_text("No block of uncore_l3c_1 serves CPU 0"));
    CHECK(values_of(csv_rows(stat("-C 0", "_1"))) == Words{"<not counted>"});
    CHECK(values_of(csv_rows(stat("-a --per-socket"), 2)) == Words{"16000", "32000"});

    // On a small machine CPU 1 is borrowed for the second socket.
    const Finished second = stat("-C 1");
    const bool borrowed = second.err.find("CPU 1 also stands for the emulated CPU 4") != std::string::npos;
    CHECK(values_of(csv_rows(second)) == Words{borrowed ? "48000" : "16000"});
}

TEST_CASE("Each socket's block and each CPU's counters are counted once") {
    const TestDaemon two_sockets({.machine = "sandybridge-ep"});
    two_sockets.connect().set_rate("uncore_imc_0/cas_count_read/", 16384);
    const auto memory = [&](const std::string& options) {
        return exec_on(two_sockets, fmt::format("perf stat -x';' {} -e {}_0/cas_count_read/ {}", options,
                                                as_offered("uncore_imc"), lasting(1s)));
    };
    CHECK(values_of(csv_rows(memory("-a"))) == Words{"2.00"});
    CHECK(values_of(csv_rows(memory("-C 0"))) == Words{"1.00"});
    const auto sockets = csv_rows(memory("-a --per-socket"), 2);
    CHECK(values_of(sockets) == Words{"1.00", "1.00"});
    CHECK(sockets.at(1).prefix[0] == "S1");

    const TestDaemon cores({.machine = "generic"});
    cores.connect().set_rate("emu_cpu/event=1/", 1000);
    CHECK(values_of(csv_rows(exec_on(cores, "perf stat -x';' -C 0,1 -e emu_cpu/event=1/ " + lasting(1s)))) ==
          Words{"2000"});
}

TEST_CASE_METHOD(ManualGrace, "Too many events are multiplexed or refused, as on Linux") {
    const auto check_shares = [](const std::vector<CsvRow>& rows, double percent) {
        for (double rate = 1000; const CsvRow& row : rows) {
            CHECK(row.percent == percent);
            CHECK(row.number() == Approx(rate * 1.2).epsilon(0.01));
            rate += 1000;
        }
    };
    check_shares(csv_rows(stat("-a", numbered_events(scf, 6), 1200ms)), 66);
    check_shares(csv_rows(stat("-a", "{" + numbered_events(scf, 5) + "}:W", 1200ms)), 80);

    const Finished too_big = stat("-a", "{" + numbered_events(scf, 5) + "}");
    const std::string none = "<not counted>";
    CHECK(values_of(csv_rows(too_big)) == Words{none, none, none, none, "<not supported>"});
    CHECK_THAT(too_big.err, has_text("# perfcore: The counters of") || has_text("# perfcore: A group of 5"));
}

TEST_CASE_METHOD(ManualGrace, "A modifier that the PMU cannot honour is refused, with the reason") {
    const Finished user_only = stat("-a", one + "u");
    CHECK(values_of(csv_rows(user_only)) == Words{"<not supported>"});
    CHECK_THAT(user_only.err, has_text("counts in every mode alike"));
}

TEST_CASE_METHOD(ManualGrace, "An event in error is not counted") {
    Wire rival = daemon.connect();
    for (int n = 3; n <= 6; ++n) rival.open(fmt::format("nvidia_scf_pmu_0/event={}/D", n));
    const Finished pinned = stat("-a", one + "D");
    CHECK(values_of(csv_rows(pinned)) == Words{"<not counted>"});
    CHECK_THAT(pinned.err, has_text("is not counted, and any sum that includes it is too low"));

    const Finished waiting = stat("-a", one);
    CHECK(values_of(csv_rows(waiting)) == Words{"<not counted>"});
    CHECK_THAT(waiting.err, has_text("has not run. "));
}

TEST_CASE_METHOD(ManualGrace, "A count that the daemon flags comes with a warning") {
    const std::string stall = request_command("emulator.fault", {{"kind", "stall"}, {"ns", 1'000'000'000}});
    const Finished late = exec_on(daemon, "perf stat -x';' -a -e " + one + " " + stall);
    CHECK(values_of(csv_rows(late)) == Words{"1000"});
    CHECK_THAT(late.err, has_text("may be wrong: its counter may have wrapped unseen (late_poll)"));
}

TEST_CASE("A stale count is shown as an estimate") {
    const TestDaemon daemon(
        {"thunderx2", "[[policy]]\npmu = 'uncore_ccpi2_0'\nwrite_limit = { writes = 16, per = '1000s' }\n"});
    Wire rival = daemon.connect();
    const Handle same = rival.open("uncore_ccpi2_0/req_pktsent/");
    const std::string packets = as_offered("uncore_ccpi2") + "_0/req_pktsent/";
    Process perf(
        daemon.perfcore(Words{"exec", "perf", "stat", "-x;", "-a", "-e", packets} + paused_workload));
    perf.await("counting");
    spend_write_budget(rival, same);
    CHECK(csv_rows(resume(perf)).at(0).percent < 100);

    Process watcher(daemon.perfcore({"exec", "perf", "stat", "-I", "10", "-a", "-e", packets}));
    watcher.await("counts unit events");
    rival.advance(1s);
    CHECK_NOTHROW(watcher.await("the write limit allowed no new reading (stale)"));
}

TEST_CASE("The interval after a stale one has the count and the time that were held back") {
    const TestDaemon daemon(
        {"thunderx2", "[[policy]]\npmu = 'uncore_ccpi2_0'\nwrite_limit = { writes = 16, per = '100s' }\n"});
    Wire rival = daemon.connect();
    rival.set_rate("uncore_ccpi2_0/req_pktsent/", 1000);
    const Handle same = rival.open("uncore_ccpi2_0/req_pktsent/");
    const std::string packets = as_offered("uncore_ccpi2") + "_0/req_pktsent/";
    Process perf(daemon.perfcore(Words{"exec", "perf", "stat", "-x;", "-I", "20", "-a", "-e", packets} +
                                 paused_workload));
    perf.await("counting");
    const double seconds = spend_write_budget(rival, same);
    perf.await("(stale)");
    rival.advance(200s);
    perf.await(";201000;");

    double total = 0;
    for (const CsvRow& row : csv_rows(resume(perf), 1)) {
        if (row.value == "<not counted>") continue;
        CHECK(row.percent == 100);
        total += row.number();
    }
    CHECK(total == 1000 * (seconds + 200));
}

TEST_CASE_METHOD(ManualGrace, "The counts of a daemon that has gone are not counted") {
    Process perf(daemon.perfcore(Words{"exec", "perf", "stat", "-x;", "-a", "-e", one} + paused_workload));
    perf.await("counting");
    daemon.connect().advance(1s);
    daemon.stop(SIGKILL);
    const Finished orphaned = resume(perf);
    CHECK(values_of(csv_rows(orphaned)) == Words{"<not counted>"});
    CHECK_THAT(orphaned.err, has_text("closed the connection"));
}

TEST_CASE("perf cannot sample the daemon's PMUs, and is told why") {
    const TestDaemon daemon({.machine = "generic"});
    const Finished record = exec_on(daemon, "perf record -a -o $TMPDIR/data -e emu_cpu/event=1/ true");
    CHECK(record.status != 0);
    CHECK_THAT(record.err, has_text("emu_cpu cannot sample here"));
}

TEST_CASE("A program's own calls work across dup, fork, exec and threads") {
    const TestDaemon daemon({.machine = "generic"});
    const std::string script = PERFCORE_SOURCE_DIR "/tests/client/exec/direct_calls.py";
    const Finished calls =
        run(daemon.perfcore({"exec", "/usr/bin/python3", "-B", script, std::to_string(SYS_perf_event_open),
                             std::to_string(PERF_EVENT_IOC_ENABLE), std::to_string(PERF_EVENT_IOC_ID)}));
    INFO(calls.output());
    CHECK(calls.status == 0);
    CHECK_THAT(calls.err, has_text("\nOK\n"));
}

}  // namespace perfcore::testing
