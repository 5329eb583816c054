// `perfcore exec` as a wrapper: the command's environment, signals and end, and the tree that it sees.

#include <csignal>

#include "tests/support/perf_runs.hpp"

namespace perfcore::testing {
namespace {

const std::string preload_library =
    std::filesystem::weakly_canonical(PERFCORE_BIN_DIR "/../lib/perfcore/libperfcore-preload.so");

/// The sysfs of a machine with one CPU, whose kernel has the PMUs `cpu` and `uncore_l3c_7`.
struct SmallSysfs : Scratch {
    SmallSysfs() {
        write("devices/system/cpu/online", "0\n");
        write("devices/system/cpu/cpu0/topology/physical_package_id", "36\n");
        write("devices/system/cpu/cpu0/topology/core_id", "5\n");
        write("bus/event_source/devices/cpu/type", "4\n");
        write("bus/event_source/devices/uncore_l3c_7/type", "12\n");
    }

    Finished exec(const DaemonSetup& setup, const std::string& line) const {
        const TestDaemon daemon(setup);
        return run(
            Words{"env", "SYSFS_PATH=" + root().native()} +
            daemon.perfcore(Words{"exec"} + shell("cd $SYSFS_PATH/bus/event_source/devices; " + line)));
    }
};

}  // namespace

TEST_CASE("exec ends as its command does, and leaves nothing behind") {
    const auto [line, status] = GENERATE(table<std::string, int>(
        {{"true", 0}, {"exit 3", 3}, {"kill -TERM $$", -SIGTERM}, {"kill -KILL $$", -SIGKILL}}));
    Process perfcore(Words{built("perfcore"), "--emulate", "generic", "exec"} + shell(line));
    CHECK(perfcore.finish().status == status);
    CHECK(std::filesystem::is_empty(perfcore.temporary()));
}

TEST_CASE("exec passes signals on") {
    const TestDaemon daemon({.machine = "generic"});
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1}) {
        const std::string script =
            fmt::format("trap 'exit 7' {}; echo ready; while sleep 0.01; do :; done", number);
        Process perfcore(Words{"env", "--default-signal"} + daemon.perfcore(Words{"exec"} + shell(script)));
        perfcore.await("ready");
        CHECK(perfcore.stop(number).status == 7);
        CHECK(std::filesystem::is_empty(perfcore.temporary()));
    }
}

TEST_CASE("Ctrl-C makes perf print its counts") {
    const TestDaemon daemon(real_time_grace());
    Process perfcore(
        daemon.perfcore({"exec", "perf", "stat", "-a", "-e", as_offered("nvidia_scf_pmu") + "_0/cycles/"}));
    Wire wire = daemon.connect();
    wait_until([&] { return wire.stats("nvidia_scf_pmu_0")["adds"] > 0; }, "perf to start counting");
    const Finished interrupted = perfcore.stop(SIGINT);
    CHECK(interrupted.status == -SIGINT);
    CHECK_THAT(interrupted.err, has_text("seconds time elapsed") && !has_text("<not"));
}

TEST_CASE("exec says why it cannot run a command") {
    const TestDaemon daemon({.machine = "generic"});
    const auto check = [](const Finished& refused, int status, const std::string& words) {
        CHECK(refused.status == status);
        CHECK_THAT(refused.err, has_text(words));
    };
    check(run(daemon.perfcore({"exec"})), 129, "Give a command");
    check(run(daemon.perfcore({"exec", "no-such-program"})), 127, "Cannot run 'no-such-program'");
    check(run(daemon.perfcore({"exec", daemon.folder().root()})), 126, "Permission denied");
    check(run({built("perfcore"), "--socket", daemon.socket() + "x", "exec", "true"}), 255, "Cannot connect");
    check(run(Words{"env", "SYSFS_PATH=" + daemon.socket()} + daemon.perfcore({"exec", "true"})), 255,
          "correct SYSFS_PATH");
}

TEST_CASE("The command keeps its arguments and the user's own preload") {
    const TestDaemon daemon({.machine = "generic"});
    const Finished shown =
        run(Words{"env", "ASAN_OPTIONS=verify_asan_link_order=0", "LD_PRELOAD=libm.so.6"} +
            daemon.perfcore(
                {"exec", "sh", "-c", R"(echo "$LD_PRELOAD $PERFCORE_SOCKET $0 $1")", "--help", "--"}));
    CHECK(shown.out == fmt::format("libm.so.6:{} {} --help --\n", preload_library, daemon.socket()));
}

TEST_CASE("The preload library exports only its hooks") {
    const Finished symbols = run({"nm", "-D", "--defined-only", "--format=just-symbols", preload_library});
    CHECK(symbols.out == "__read_chk\nfopen\nioctl\nread\nsyscall\n");
    CHECK_THAT(run({"readelf", "-d", preload_library}).out, has_text("libc.so") && !has_text("san.so"));
}

TEST_CASE_METHOD(SmallSysfs, "A name that the kernel has stays the kernel's") {
    const Finished power = exec({"power9", "[emulator]\nsockets = [\"0\"]\n"},
                                "echo *; cat cpu/type perfcore_cpu/cpus perfcore_cpu/events/pm_cyc");
    CHECK(power.out == "cpu perfcore_cpu uncore_l3c_7\n4\n0\nevent=0x1e\n");
    CHECK_THAT(power.err, has_text("the daemon's is called perfcore_cpu."));
}

TEST_CASE_METHOD(SmallSysfs, "Every generic name has a file, or perf 6.12 would count the host's CPU") {
    const Finished files = exec({"generic", "[emulator]\nsockets = [\"0\"]\n"},
                                "cd emu_cpu/events; cat cycles cpu-cycles branches ref-cycles llc-loads");
    CHECK(files.out ==
          "event=0x11\nevent=0x11\nevent=0x21\nconfig=0xffffffffffffffff\nconfig=0xffffffffffffffff\n");
}

TEST_CASE_METHOD(SmallSysfs, "An emulated socket with no CPU to stand for it is left out") {
    const Finished listed = exec({"thunderx2"}, "echo *; cat $SYSFS_PATH/devices/system/cpu/cpu0/topology/*");
    CHECK(listed.out == "cpu perfcore_uncore_l3c_0 uncore_ccpi2_0 uncore_dmc_0 uncore_l3c_7\n5\n0\n");
    CHECK_THAT(listed.err, has_text("uncore_dmc_1 is left out"));
    CHECK(contents(root() / "devices/system/cpu/cpu0/topology/physical_package_id") == "36\n");
}

TEST_CASE_METHOD(SmallSysfs, "An inner exec hides the PMUs of an outer one") {
    const Finished nested =
        exec({"cxl"}, "ASAN_OPTIONS=verify_asan_link_order=0 " + built("perfcore") +
                          " --emulate thunderx2 exec sh -c 'ls $SYSFS_PATH/bus/event_source/devices'");
    CHECK_THAT(nested.out, has_text("uncore_dmc_0") && has_text("uncore_l3c_7") && !has_text("cxl"));
}

TEST_CASE_METHOD(SmallSysfs, "The kernel's PMUs are not offered a second time") {
    const Finished host = exec({}, "echo *");
    CHECK(host.out == "cpu uncore_l3c_7\n");
    CHECK(host.err.empty());
}

TEST_CASE("perf counts an event of every PMU of every shipped machine") {
    for (const auto& file : std::filesystem::directory_iterator(PERFCORE_SOURCE_DIR "/config/machines")) {
        const TestDaemon daemon({.machine = file.path().stem()});
        // Naming one event makes perf parse all the formats and events of its PMU.
        const Finished counted = exec_on(daemon, R"(
            for pmu in $SYSFS_PATH/bus/event_source/devices/*; do
                [ -L $pmu ] || set -- "$@" -e ${pmu##*/}/$(ls $pmu/events | head -1)/
            done
            perf stat -x';' -a "$@" )" + lasting(std::chrono::seconds{1}));
        INFO(file.path() << counted.err);
        for (const CsvRow& row : csv_rows(counted)) CHECK(row.seconds_running > 0);
        for (const std::string& line : lines_of(counted.err))
            CHECK((line.starts_with('#') || line.find(';') != std::string::npos));
    }
}

}  // namespace perfcore::testing
