// Unmodified programs under `perfcore exec`, as a user whom seccomp denies perf_event_open.

#include <regex>

#include "tests/support/needs.hpp"
#include "tests/support/perf_runs.hpp"

namespace perfcore::testing {
namespace {

const std::string nobodys_entry = "[[access]]\nusers = 'nobody'\npmus = '*'\n";
const std::string nobodys_direct = nobodys_entry + "direct = true\n";

/// Copies of the programs, since that user may have no way into the build folder.
class Container {
public:
    explicit Container(const std::string& config) : daemon({"", config}) {
        namespace fs = std::filesystem;
        const fs::path built_root = fs::path(PERFCORE_BIN_DIR).parent_path();
        for (const char* file : {"bin/perfcore", "bin/test-no-perf-events", "bin/test-workload",
                                 "bin/libtest-papi-core-pmu.so", "lib/perfcore/libperfcore-preload.so"}) {
            fs::create_directories((root / file).parent_path());
            fs::copy_file(built_root / file, root / file);
        }
        fs::copy_file(PERFCORE_SOURCE_DIR "/tests/client/exec/refused_calls.py", root / "refused_calls.py");
        fs::create_directory(root / "tmp");
        REQUIRE(run({"chmod", "-R", "a+rwX", root}).status == 0);
    }

    Words as_root(const std::string& line) const {
        return Words{"env",
                     "--chdir",
                     root,
                     "PATH=" + (root / "bin").native() + ":/usr/bin:/bin",
                     "TMPDIR=" + (root / "tmp").native(),
                     "PERFCORE_SOCKET=" + daemon.socket()} +
               shell(line);
    }
    Words denied(const std::string& line) const {
        return as_root("exec setpriv --reuid=nobody --regid=nogroup --clear-groups test-no-perf-events " +
                       line);
    }
    Finished exec(const std::string& line) const { return run(denied("perfcore exec -- " + line)); }

    TestDaemon daemon;
    std::filesystem::path root = daemon.folder().root();
};

}  // namespace

TEST_CASE("Where seccomp denies perf_event_open, perf counts what it does for root") {
    NEEDS_ROOT()
    const Container container(nobodys_direct + "kernel = true\nsystem_wide = true\n");
    NEEDS_KERNEL(container.daemon)
    const std::string stat =
        "perf stat -x\\; -e 'faults,{task-clock,minor-faults:u,cs}' test-workload children";
    CHECK(run(container.denied(stat)).status != 0);

    const Finished finished = container.exec(stat);
    CHECK_THAT(finished.err, !has_text("# perfcore"));
    const auto ours = csv_rows(finished);
    const auto roots = csv_rows(run(container.as_root(stat)));
    REQUIRE(ours.size() == roots.size());
    for (const std::size_t faults : {0U, 2U}) {
        CHECK(ours[faults].label == roots[faults].label);
        CHECK(ours[faults].number() > 6000);
        CHECK(ours[faults].number() == Approx(roots[faults].number()).epsilon(0.01));
    }
    CHECK(ours[1].number() == Approx(ours[1].seconds_running * 1000).epsilon(0.05));

    const auto has_cycles = [](const Finished& cycles) {
        return csv_rows(cycles).at(0).value != "<not supported>";
    };
    const std::string count_cycles = "perf stat -x\\; -e cycles true";
    CHECK(has_cycles(container.exec(count_cycles)) == has_cycles(run(container.as_root(count_cycles))));

    const auto on_cpu = csv_rows(container.exec("perf stat -x\\; -C 0 -e cpu-clock sleep 0.1"));
    CHECK(on_cpu.at(0).number() >= 100);
    CHECK(container.daemon.connect().stats("software")["adds"] == 1);  // by NEEDS_KERNEL
}

TEST_CASE("Where seccomp denies perf_event_open, perf counts a tracepoint exactly") {
    NEEDS_ROOT()
    const Container container(nobodys_direct + "kernel = true\ntracepoints = true\n");
    NEEDS_KERNEL(container.daemon)
    const std::string id = run({"unshare", "--mount", "sh", "-c",
                                "mount -t tracefs none /mnt && cat /mnt/events/syscalls/sys_enter_kill/id"})
                               .out;
    const auto rows = csv_rows(container.exec(fmt::format(
        "perf stat -x\\; -e tracepoint/config={}/ sh -c 'kill -0 $$; (kill -0 $$; kill -CONT $$)'",
        std::stoi(id))));
    CHECK(values_of(rows) == Words{"3"});
}

TEST_CASE("Where seccomp denies perf_event_open, PAPI counts what it does for root") {
    NEEDS_ROOT()
    const Container container(nobodys_direct + "pinned = true\n");
    NEEDS_KERNEL(container.daemon)
    const std::string papi =
        "sh -c 'LD_PRELOAD=$LD_PRELOAD:$PWD/bin/libtest-papi-core-pmu.so papi_command_line "
        "perf::PAGE-FAULTS:u=1 "
        "perf::TASK-CLOCK:u=1'";
    const auto count_in = [](const Finished& finished, const std::string& event) {
        INFO(finished.output());
        std::smatch found;
        REQUIRE(std::regex_search(finished.out, found, std::regex("\nperf::" + event + ":u=1 :\\s+(\\d+)")));
        return std::stod(found[1]);
    };
    CHECK_THAT(run(container.denied(papi)).out, has_text("Failed adding"));
    const Finished ours = container.exec(papi);
    const Finished roots = run(container.as_root(papi));
    CHECK(count_in(ours, "PAGE-FAULTS") == Approx(count_in(roots, "PAGE-FAULTS")).epsilon(0.01).margin(3));
    CHECK(count_in(ours, "TASK-CLOCK") > 1e6);
}

TEST_CASE("perf is refused, with the reason, whatever the entry does not grant") {
    NEEDS_ROOT()
    const auto [keys, arguments, note] = GENERATE(table<std::string, std::string, std::string>({
        {"", "stat -e faults:u true", "direct = true"},
        {"direct = true", "stat -e faults:k true", "kernel = true"},
        {"direct = true", "stat -a -e faults:u true", "system_wide = true"},
        {"direct = true", "stat -e faults:uD true", "pinned = true"},
        {"direct = true", "stat -e faults:ue true", "exclusive = true"},
        {"direct = true\nkernel = true", "stat -e tracepoint/config=1/ true", "tracepoints = true"},
        {"direct = true", "stat -e faults:u -p 1 true", "could trace"},
        {"direct = true", "stat -e mem:0x1000:w true", "breakpoints"},
        {"direct = true", "record -e cpu-clock:u true", "cannot sample"},
        {"direct = true\n[limits]\nmax_events = 2", "stat -e faults:u,cs:u,task-clock:u true", "max_events"},
    }));
    const Container container(nobodys_entry + keys + '\n');
    NEEDS_KERNEL(container.daemon)
    const Finished finished = container.exec("perf " + arguments);
    INFO(finished.output());
    CHECK(finished.status != 0);
    CHECK_THAT(finished.err, has_text(note));
}

TEST_CASE("Where the kernel allows user mode, perf falls back to it as it would without the daemon") {
    NEEDS_ROOT()
    const Container container(GENERATE(as<std::string>{}, nobodys_entry,
                                       nobodys_direct + "kernel = true\n[limits]\nmax_events = 1\n"));
    for (const std::string line : {"perf stat -x\\; -e faults,cs true", "perf record -B -N -e cpu-clock true",
                                   "perf stat -x\\; -a -e faults true"}) {
        const std::string as_nobody = "setpriv --reuid=nobody --regid=nogroup --clear-groups ";
        const Finished native = run(container.as_root(as_nobody + line));
        const Finished ours = run(container.as_root(fmt::format("{}perfcore exec -- {}", as_nobody, line)));
        CAPTURE(line, native.err, ours.err);
        CHECK((ours.status == 0) == (native.status == 0));
        CHECK((ours.err.find("# perfcore: ") == std::string::npos) == (native.status == 0));
    }
}

TEST_CASE("A program's own calls get a descriptor that acts as the kernel's") {
    NEEDS_ROOT()
    const Container container(nobodys_direct + "pinned = true\n[limits]\nmax_events = 4\n");
    NEEDS_KERNEL(container.daemon)
    const Finished finished = container.exec("/usr/bin/python3 -BS refused_calls.py");
    INFO(finished.output());
    CHECK(finished.status == 0);
    CHECK_THAT(finished.err, has_text("\nOK\n"));
}

TEST_CASE("A container needs no sysfs, and has its own pids") {
    NEEDS_ROOT()
    const Container container(nobodys_direct);
    NEEDS_KERNEL(container.daemon)
    const Words alone{"unshare", "--mount",      "--pid",
                      "--fork",  "--mount-proc", "--kill-child",
                      "sh",      "-c",           R"(mount -t tmpfs none /sys && "$@")",
                      "sh"};
    const auto rows = csv_rows(
        run(alone + container.denied("perfcore exec -- perf stat -x\\; -e faults:u test-workload children")));
    CHECK(rows.at(0).number() == Approx(6200).margin(200));
}

TEST_CASE("A pid of a namespace below exec's is not taken for one of exec's") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", GENERATE("", "[[policy]]\npmu = 'software'\ncounters = 4\n")});
    NEEDS_KERNEL(daemon)
    const Finished finished =
        exec_on(daemon, "unshare --pid --fork --mount-proc " + built("test-no-perf-events") +
                            " perf stat -x\\; -e faults true");
    CHECK_THAT(finished.err, has_text("run perfcore exec in that namespace") &&
                                 !Catch::Matchers::Matches("(.|\n)*\n\\d+;;faults(.|\n)*"));
}

}  // namespace perfcore::testing
