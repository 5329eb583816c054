// The kernel's own PMUs under `perfcore exec`, which go through the daemon if a policy limits them.

#include "client/cli/exec/offer.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/perf_runs.hpp"

namespace perfcore::testing {
namespace {

TEST_CASE("perf obeys a limit on one of the kernel's PMUs, in a command and its children") {
    const TestDaemon daemon({.config = "[[policy]]\npmu = 'tracepoint'\ncounters = 2\nmux = 'off'\n"});
    NEEDS_KERNEL(daemon)
    // perf itself needs a mounted tracefs to name a tracepoint.
    const std::string line =
        "unshare --mount sh -c 'mountpoint -q /sys/kernel/tracing || mount -t tracefs none "
        "/sys/kernel/tracing; "
        "perf stat -x\\; -e "
        "syscalls:sys_enter_kill,syscalls:sys_exit_kill,syscalls:sys_enter_write,page-faults "
        "sh -c \"kill -0 1; (kill -0 1; kill -0 1)\"'";
    const Finished finished = exec_on(daemon, line);
    const auto rows = csv_rows(finished);
    REQUIRE(rows.size() == 4);
    CHECK(values_of({rows.begin(), rows.end() - 1}) == Words{"3", "3", "<not counted>"});
    CHECK(rows[3].number() > 10);
    CHECK_THAT(finished.err, has_text("has not run"));
    CHECK(daemon.connect().stats("tracepoint")["adds"] >= 2);
    CHECK(daemon.connect().stats("software")["adds"] == 1);  // by NEEDS_KERNEL
}

TEST_CASE("perf cannot sample on a limited PMU, and can on one that is not") {
    const bool limited = GENERATE(false, true);
    const TestDaemon daemon({.config = limited ? "[[policy]]\npmu = 'software'\ncounters = 2\n"
                                               : "[[policy]]\npmu = '*'\nmux = 'off'\n"});
    NEEDS_KERNEL(daemon)
    const Finished finished = exec_on(daemon, "perf record -B -N -e cpu-clock -o $TMPDIR/data true");
    CHECK((finished.status != 0) == limited);
    CHECK((finished.err.find("software cannot sample here") != std::string::npos) == limited);
}

TEST_CASE("A private daemon under exec counts by itself") {
    const TestDaemon outer({.config = "[[policy]]\npmu = 'software'\ncounters = 2\n"});
    NEEDS_KERNEL(outer)
    const Finished inner =
        exec_on(outer, built("perfcore") + " --config /dev/null stat -x';' -e page-faults true");
    CHECK(csv_rows(inner).at(0).number() > 10);
    CHECK(outer.connect().stats("software")["adds"] == 1);  // by NEEDS_KERNEL
}

TEST_CASE("Generic and raw events go to the limited CPU PMU that the kernel would choose") {
    using namespace cli::exec;
    const bool is_x86 = GENERATE(false, true);
    const Scratch sysfs;
    sysfs.write("devices/system/cpu/online", "0-3\n");
    sysfs.write("bus/event_source/devices/little/type", "8\n");
    sysfs.write("bus/event_source/devices/big/type", is_x86 ? "4\n" : "9\n");
    sysfs.write("bus/event_source/devices/msr/type", "10\n");
    const auto pmu = [](const char* name, std::vector<int> cpus, const char* event, const char* mux) {
        return proto::Pmu{
            .name = name, .driver = "host", .cpus = std::move(cpus), .events = {{event}}, .policy = {mux}};
    };
    Notes notes;
    const Offer offer =
        make_offer({pmu("little", {0, 1}, "instructions", "off"),
                    pmu("big", {2, 3}, "instructions", "rotate"), pmu("msr", {0, 1, 2, 3}, "tsc", "off")},
                   sysfs.root(), notes);
    CHECK(limited_kernel_types(offer) == std::set<std::uint32_t>{PERF_TYPE_HARDWARE, PERF_TYPE_RAW, 8});
    CHECK(find_pmu(offer, PERF_TYPE_HARDWARE, 1)->name == (is_x86 ? "big" : "little"));
    CHECK(find_pmu(offer, PERF_TYPE_RAW, 3)->name == "big");
    CHECK(find_pmu(offer, 8, 3)->name == "little");
    CHECK(find_pmu(offer, 11, 0) == nullptr);
}

}  // namespace
}  // namespace perfcore::testing
