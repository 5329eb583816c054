// How `perfcore stat` divides its rows, repeats and ends.

#include <fmt/ranges.h>

#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {
namespace {

/// The first `count` fields of each row of one second.
Words starts_of_rows(const TestDaemon& daemon, const Words& options, std::size_t count) {
    Words starts;
    for (Words row : rows_in(stat_for(daemon, Words{"-x;"} + options, 1s))) {
        row.resize(count);
        starts.push_back(fmt::format("{}", fmt::join(row, ";")));
    }
    return starts;
}

TEST_CASE("an uncore PMU has one row in -A and --per-socket, whatever -C lists") {
    const TestDaemon daemon({"thunderx2", rotate_freely});
    set_rate(daemon, "uncore_l3c_0/read_hit/", 16000);
    set_rate(daemon, "uncore_l3c_1/read_hit/", 32000);
    CHECK(starts_of_rows(daemon, {"-A", "-C1-6", "-e", "read_hit"}, 2) == Words{"CPU0;16000", "CPU4;32000"});
    CHECK(starts_of_rows(daemon,
                         {"--per-socket", "-C1-6", "-e", "read_hit,cpu-clock,duration_time,instructions"},
                         3) == Words{"S0;1;16000", "S0;3;3000.00", "S0;1;1000000000", "S0;1;<not supported>",
                                     "S1;1;32000", "S1;3;3000.00", "S1;1;<not supported>"});
    CHECK(starts_of_rows(
              daemon, {"--no-merge", "-e", "uncore_l3c/read_hit/,read_hit,uncore_l*/read_hit,name=n/"}, 3) ==
          Words{"16000;;uncore_l3c_0/read_hit/", "32000;;uncore_l3c_1/read_hit/",
                "16000;;read_hit [uncore_l3c_0]", "32000;;read_hit [uncore_l3c_1]", "16000;;n", "32000;;n"});
}

TEST_CASE("PMUs that span the sockets are summed on each, in their unit") {
    const TestDaemon daemon({"sandybridge-ep"});
    for (const char channel : {'0', '1', '2', '3'})
        set_rate(daemon, fmt::format("uncore_imc_{}/cas_count_read/", channel), 16384);
    CHECK(starts_of_rows(daemon, {"--per-socket", "-e", "uncore_imc/cas_count_read/"}, 4) ==
          Words{"S0;1;4.00;MiB", "S1;1;4.00;MiB"});
}

TEST_CASE("human rows and headings have perf's columns for CPUs and sockets") {
    const TestDaemon daemon({"generic"});
    const auto output = [&](const std::string& mode) {
        return stat_for(daemon, {mode, "-I1000", "-e", "cpu-clock"}, 1s);
    };
    CHECK_THAT(output("-A"), has_text("#           time CPU                    counts unit events\n"
                                      "     1.000000000 CPU0                  1000.00 msec cpu-clock") &&
                                 has_text("1.000 CPUs utilized"));
    CHECK_THAT(output("--per-socket"),
               has_text("#           time socket cpus             counts unit events\n"
                        "     1.000000000 S0        2            2000.00 msec cpu-clock"));
}

TEST_CASE("--interval-count prints just so many, and then frees the counters and waits for the command") {
    const TestDaemon daemon({"thunderx2", rotate_freely});
    Process stat(daemon.perfcore({"stat", "-x;", "-I100", "--interval-count=2", "-e", "read_hit", "sh", "-c",
                                  "echo counting; exec sleep 600"}));
    stat.await("counting");
    daemon.connect().advance(450ms);
    client::Client client(daemon.socket());
    wait_until([&] { return open_events(client) == 0; }, "the events to close");
    CHECK_FALSE(stat.has_ended());
    const auto finished = stat.stop(SIGTERM);
    CHECK(finished.status == 128 + SIGTERM);
    CHECK(rows_in(finished.err).size() == 2);
}

TEST_CASE("--timeout ends the command, which is no failure") {
    const TestDaemon daemon(real_time_thunderx2());
    const auto stat =
        run(daemon.perfcore({"stat", "-x;", "--timeout=30", "-r2", "-e", "duration_time", "sleep", "600"}));
    CHECK(stat.status == 0);
    CHECK(std::stod(rows_in(stat.err).at(0).at(0)) >= 30e6);
    CHECK(run(daemon.perfcore({"stat", "--timeout=600000", "sh", "-c", "exit 3"})).status == 3);
}

TEST_CASE("-r runs the command so many times, or with 0 until it is interrupted") {
    const TestDaemon daemon({"generic", "", false});
    const auto thrice = run(daemon.perfcore({"stat", "-r3", "-e", "cycles", "sh", "-c", "echo ran; exit 3"}));
    CHECK(thrice.out == "ran\nran\nran\n");
    CHECK(thrice.status == 3);
    CHECK_THAT(thrice.err, has_text("'system wide' (3 runs):"));

    Process endless(daemon.perfcore({"stat", "-x;", "-r0", "-e", "cycles", "true"}));
    wait_until([&] { return rows_in(endless.err()).size() >= 3; }, "three runs");
    CHECK(rows_in(endless.stop(SIGTERM).err).front().size() == 7);

    const Scratch scratch;
    const std::string third_hangs =
        fmt::format("echo >> {0}; [ $(wc -l < {0}) = 3 ] || exit 0; echo third; exec sleep 600",
                    (scratch.root() / "runs").string());
    Process interrupted(daemon.perfcore({"stat", "-r5", "-e", "cycles", "sh", "-c", third_hangs}));
    interrupted.await("third");
    kill(-interrupted.pid(), SIGINT);
    CHECK_THAT(interrupted.finish().err, has_text("(2 runs)"));
}

}  // namespace
}  // namespace perfcore::testing
