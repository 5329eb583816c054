// Part of what was asked for goes uncounted, and `perfcore stat` must not pass the rest off as the whole.

#include "tests/support/fake_sysfs.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/perfcore_runs.hpp"
#include "tests/support/real_tasks.hpp"
#include "tests/support/scraper.hpp"

namespace perfcore::testing {
namespace {

namespace fs = std::filesystem;

const std::string workload = built("test-workload");

Json first_row(const Finished& stat) {
    INFO(stat.err);
    const Words lines = lines_of(stat.err);
    const auto row =
        std::ranges::find_if(lines, [](const std::string& line) { return line.starts_with('{'); });
    REQUIRE(row != lines.end());
    return Json::parse(*row);
}

TEST_CASE("A set-user-ID program is flagged, as the command, after its exec or as its child") {
    NEEDS_ROOT()
    const TestDaemon daemon({});
    NEEDS_KERNEL(daemon)
    const SetUserId program(workload);
    const Words command = GENERATE_REF(Words{program.path}, Words{"env", program.path},
                                       Words{"sh", "-c", "for i in 1 2 3 4 5 6; do $0; done", program.path});
    const Words stat = daemon.perfcore({"stat", "-j", "-e", "faults"});
    const Json row = first_row(run(stat + command));
    CHECK(row["flags"] == Json{"gap"});
    CHECK_THAT(row.value("reason", ""), has_text("set-user-ID"));

    CHECK_FALSE(first_row(run(stat + Words{"sh", "-c", "$0; $0", workload})).contains("flags"));
}

TEST_CASE("A task's events go into error when it runs a set-user-ID program, and new ones count") {
    NEEDS_ROOT()
    Connected rig({});
    NEEDS_KERNEL(rig)
    const SetUserId program("/bin/sh");
    Puppet task({[] {}, touch_pages,
                 [&] { ::execl(program.path.c_str(), "sh", "-p", "-c", "while :; do :; done", nullptr); }});
    const Json options{{"pid", task.pid()}, {"inherit", GENERATE(false, true)}};
    const Handle faults = rig.open("faults", options);
    const Handle clock = rig.open("task-clock", options);
    task.step();
    task.step();
    wait_until([&] { return rig.read(faults)["state"] == "error"; }, "the events to be dropped");
    CHECK(rig.read(faults)["flags"] == Json{"gap"});
    CHECK(rig.value(faults) >= pages);

    const Handle later = rig.open("task-clock", options);
    wait_until([&] { return rig.value(later) > 0; }, "a new event to count");
    const std::uint64_t before = rig.value(clock);
    rig.call("enable", {{"handle", clock}});
    wait_until([&] { return rig.value(clock) > before; }, "the old event to count again");
}

TEST_CASE("An exec in another thread is not taken for one") {
    const TestDaemon daemon({});
    NEEDS_KERNEL(daemon)
    const char* script =
        "import os, threading; threading.Thread(target=os.execv, args=('/bin/sleep', ['s', '.05'])).start()";
    for (int runs = 0; runs < 5; ++runs)
        CHECK_FALSE(
            first_row(run(daemon.perfcore({"stat", "-j", "-e", "faults", "/usr/bin/python3", "-c", script})))
                .contains("flags"));
}

TEST_CASE("With another pid namespace's /proc, a command is counted and -p is refused") {
    NEEDS_ROOT()
    NEEDS_KERNEL(TestDaemon({}))
    const Scratch folder;
    const Words stat{
        "unshare", "--pid", "--fork", built("perfcore"), "--config", folder.write("none.toml", ""),
        "stat",    "-j",    "-e",     "faults"};
    CHECK(std::stod(first_row(run(stat + Words{workload})).value("counter-value", "")) > 6000);

    const Finished refused = run(stat + Words{"-p", "1", "true"});
    CHECK(refused.status == 255);
    CHECK_THAT(refused.err, has_text("another pid namespace"));
}

TEST_CASE("A command starts once the write limit has let its counters start") {
    const TestDaemon daemon({.config = "[[policy]]\npmu = 'software'\nmux = 'off'\ncounters = 4\n"
                                       "write_limit = { writes = 2, per = '700ms' }\n"});
    NEEDS_KERNEL(daemon)
    const Words through = GENERATE(Words{"stat"}, Words{"stat", "-a"}, Words{"exec", "perf", "stat"});
    const Finished stat =
        run(daemon.perfcore(through + Words{"-x;", "-e", "faults,minor-faults,faults:u", workload}));
    INFO(stat.err);
    const auto rows = rows_in(stat.err);
    REQUIRE(rows.size() == 3);
    for (const Words& row : rows) {
        CHECK(std::stod(row.at(0)) > 6000);
        CHECK(std::stod(row.at(4)) >= 99);
    }
}

TEST_CASE("A command that cannot wait for the write limit has its counts flagged") {
    const TestDaemon daemon(
        {"generic", "[[policy]]\npmu = 'emu_cpu'\nwrite_limit = { writes = 2, per = '1min' }\n"});
    const std::string text = stat_for(daemon, {"-C0", "-e", "r1,r2,r3"}, 2min);
    CHECK_THAT(text, has_text("r3: warning (gap)") && has_text("after the command was under way") &&
                         !has_text("r2, r3"));
}

TEST_CASE("A sum names the kernel's PMU that was skipped, and takes those with hexadecimal suffixes") {
    NEEDS_ROOT()
    const FakeSysfs sysfs;
    const FakeSysfs::Files files{
        {"cpumask", "0"}, {"format/event", "config:0-7"}, {"events/transaction", "event=1"}};
    sysfs.add_pmu("smmuv3_pmcg_148020", 900, files);
    sysfs.add_pmu("smmuv3_pmcg_20c0020", 901, files);
    sysfs.add_pmu("smmuv3_pmcg_ab", 902, {{"cpumask", "4000"}});
    const std::string script =
        R"(mount --bind "$0/bus/event_source/devices" /sys/bus/event_source/devices && exec "$@")";
    const TestDaemon daemon({.launcher = {"unshare", "--mount", "sh", "-c", script, sysfs.sys()}});
    const Finished stat =
        run(daemon.perfcore({"stat", "--no-merge", "-e", "smmuv3_pmcg/transaction/", "true"}));
    CHECK_THAT(stat.err, has_text("smmuv3_pmcg_148020/transaction/") &&
                             has_text("smmuv3_pmcg_20c0020/transaction/") &&
                             has_text("smmuv3_pmcg_ab is missing"));
}

const std::string skipping = "[daemon]\nskip_failed_devices = true\n";

TEST_CASE("With skip_failed_devices the other PMUs count, and everything names the missing one") {
    const std::string fault = "[emulator.faults]\nl3c_1 = 'lockdown'\n";
    const Scratch folder;
    CHECK(run_perfcored({"--emulate", "thunderx2", "--check", "--config", folder.write("a.toml", fault)})
              .status == 1);

    const TestDaemon daemon({"thunderx2", skipping + fault});
    CHECK_THAT(stat_for(daemon, {"-x;", "-e", "uncore_l3c/read_hit/"}, 1s),
               has_text("480000000;") && has_text("uncore_l3c_1 is missing"));
    CHECK_THAT(stat_for(daemon, {"-e", "uncore_dmc/read_txns/"}, 1s), !has_text("missing"));
    CHECK_THAT(run(daemon.perfcore({"stat", "-e", "uncore_l3c_1/read_hit/", "true"})).err,
               has_text("started without uncore_l3c_1"));
    CHECK_THAT(run(daemon.perfcore({"status"})).out,
               has_text("without uncore_l3c_1") && has_text("lockdown"));
    const Finished doctor = run(daemon.perfcore({"doctor"}));
    CHECK(doctor.status == 1);
    CHECK_THAT(doctor.out, has_text("without uncore_l3c_1"));
    RunningExporter(daemon.perfcore({"export", "-e", "uncore_l3c/read_hit/"}))
        .await(R"(perfcore_finding{kind="missing_device",level="problem",subject="uncore_l3c_1"})", 1);
}

TEST_CASE("skip_failed_devices skips an absent device, and no mistake in the file") {
    const Scratch folder;
    const auto check = [&](const std::string& keys) {
        const std::string device =
            "[[device]]\ndriver = 'coresight'\nbus = { type = 'file', path = 'absent' }\n";
        return run_perfcored({"--check", "--config", folder.write("a.toml", skipping + device + keys)});
    };
    const Finished absent = check("socket = 0");
    CHECK(absent.status == 0);
    CHECK_THAT(absent.err, has_text("Starting without coresight on file absent"));
    CHECK(check("socket = 0\nsokcet = 1").status == 1);
}

TEST_CASE("A metric says how many PMUs it is from") {
    const bool whole = GENERATE(true, false);
    const TestDaemon daemon(
        {"sandybridge-ep", whole ? "" : skipping + "[emulator.faults]\nchannel_2 = 'remove'\n"});
    CHECK_THAT(stat_for(daemon, {"-M", "memory_bandwidth"}, 1s),
               has_text(whole ? "memory_bandwidth: from 4 PMUs"
                              : "from 3 PMUs: uncore_imc_0, uncore_imc_1, uncore_imc_3."));
    CHECK_THAT(stat_for(daemon, {"-j", "-M", "memory_bandwidth"}, 1s),
               has_text(R"("metric-pmus" : ["uncore_imc_0",)"));
}

}  // namespace
}  // namespace perfcore::testing
