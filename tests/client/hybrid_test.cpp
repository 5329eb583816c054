// `perfcore stat` on two kinds of CPU, which tests/client/programs/hybrid_kernel.cpp makes of the real
// kernel.

#include <thread>

#include "tests/support/fake_sysfs.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {
namespace {

class Hybrid {
public:
    Hybrid() {
        const unsigned cpus = std::thread::hardware_concurrency();
        sysfs_.add_pmu("cpu_core", 900, {{"cpus", "0"}, {"format/event", "config:0-7"}});
        sysfs_.add_pmu("cpu_atom", 901,
                       {{"cpus", fmt::format("1-{}", cpus - 1)}, {"format/event", "config:0-7"}});
    }

    const TestDaemon& start(const std::string& config = "") {
        return daemon_.emplace(DaemonSetup{
            .config = config,
            .launcher = sysfs_.launcher() + Words{"env", "LD_PRELOAD=" + built("libtest-hybrid-kernel.so")}});
    }

    /// Runs the workload on each of these CPUs in turn.
    std::vector<Json> stat(const Words& options, const std::string& cpus) const {
        const std::string script =
            fmt::format("for cpu in {}; do taskset -c $cpu {} children; done", cpus, built("test-workload"));
        const Finished finished =
            run(Words{"taskset", "-c", cpus.substr(0, 1)} +
                daemon_->perfcore(Words{"stat", "-j"} + options + Words{"sh", "-c", script}));
        UNSCOPED_INFO(finished.err);
        std::vector<Json> rows;
        for (const std::string& line : lines_of(finished.err)) {
            if (line.starts_with('{')) rows.push_back(Json::parse(line));
        }
        return rows;
    }

private:
    FakeSysfs sysfs_;
    std::optional<TestDaemon> daemon_;
};

#define NEEDS_HYBRID(...)                                        \
    NEEDS_ROOT()                                                 \
    NEEDS(std::thread::hardware_concurrency() >= 2, "two CPUs.") \
    NEEDS_KERNEL(start(__VA_ARGS__))

double number_in_row(const Json& row) { return std::stod(row.at("counter-value").get<std::string>()); }

TEST_CASE_METHOD(Hybrid, "An event of both kinds of CPU is the plain sum, wherever the command runs") {
    NEEDS_HYBRID()
    const auto rows = stat({"-e", "cycles,page-faults", "-M", "ipc"}, GENERATE("0", "1", "0 1", "1 0 1"));
    REQUIRE(rows.size() == 4);
    CHECK(number_in_row(rows[0]) > 6000);
    CHECK(rows[0]["counter-value"] == rows[1]["counter-value"]);
    CHECK(rows[0]["pcnt-running"] == 100);
    CHECK(rows[2]["metric-value"] == 1);
}

TEST_CASE_METHOD(Hybrid, "An event of one kind is not scaled up to the time spent on the other") {
    NEEDS_HYBRID()
    const auto rows = stat(GENERATE(Words{"-e", "cpu_atom/cycles/,cpu_core/cycles/,page-faults"},
                                    Words{"--no-merge", "-e", "cycles,page-faults"}),
                           "0 1 1");
    REQUIRE(rows.size() == 3);
    CHECK(number_in_row(rows[0]) + number_in_row(rows[1]) == number_in_row(rows[2]));
    CHECK(number_in_row(rows[0]) == Approx(2 * number_in_row(rows[1])).epsilon(0.05));

    const Json unvisited = stat({"-e", "cpu_atom/cycles/"}, "0").at(0);
    CHECK(unvisited["counter-value"] == "<not counted>");
    CHECK(unvisited["reason"] == "The task did not run on this PMU's CPUs.");
}

TEST_CASE_METHOD(Hybrid, "Multiplexing on one kind of CPU is still scaled for, and shown") {
    NEEDS_HYBRID("[[policy]]\npmu = 'cpu_core'\ncounters = 1\n")
    const auto rows = stat({"-e", "cpu_core/cycles/,cpu_core/instructions/,page-faults"}, "0 1 0 1 0 1 0 1");
    REQUIRE(rows.size() == 3);
    // Between them they ran for all of the time on CPU 0, less the swaps.
    CHECK(rows[0]["pcnt-running"].get<double>() + rows[1]["pcnt-running"].get<double>() ==
          Approx(90).margin(10));
    CHECK(number_in_row(rows[0]) + number_in_row(rows[1]) == Approx(number_in_row(rows[2])).epsilon(0.25));
}

TEST_CASE_METHOD(Hybrid, "A kind of CPU that the command never visits lacks nothing, whoever waits there") {
    NEEDS_HYBRID("[[policy]]\npmu = 'cpu_*'\ncounters = 1\n")
    const auto rows = stat({"-e", "cycles,instructions,page-faults"}, "0 0 0 0 0 0");
    REQUIRE(rows.size() == 3);
    CHECK(number_in_row(rows[0]) + number_in_row(rows[1]) ==
          Approx(2 * number_in_row(rows[2])).epsilon(0.25));
}

TEST_CASE_METHOD(Hybrid, "Where a policy would multiplex the clocks too, one kind's count has a warning") {
    NEEDS_HYBRID("[[policy]]\npmu = '*'\ncounters = 1\n")
    const auto rows = stat({"-e", "cpu_core/cycles/"}, "0 1");
    CHECK_THAT(rows.at(0).value("reason", ""), has_text("It is not scaled"));
}

TEST_CASE_METHOD(Hybrid, "A CPU's event that waits under mux off leaves the sum uncounted") {
    NEEDS_HYBRID("[[policy]]\npmu = 'cpu_core'\ncounters = 1\nmux = 'off'\n")
    const auto rows = stat({"-e", "cycles,instructions,page-faults"}, "0 1");
    REQUIRE(rows.size() == 3);
    CHECK(rows[0]["counter-value"] == rows[2]["counter-value"]);
    CHECK(rows[1]["counter-value"] == "<not counted>");
}

}  // namespace
}  // namespace perfcore::testing
