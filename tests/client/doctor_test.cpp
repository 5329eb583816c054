// perfcore doctor, and the same findings in the daemon's log and in status.

#include "tests/support/needs.hpp"
#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {
namespace {

const std::string no_dmc_limit = "[[policy]]\npmu = 'uncore_dmc_0'\nwrite_limit = false\n";

/// "kind subject" for each problem. On a real machine other tests' processes can be among them.
Words problems_of(const Finished& doctor) {
    const Json report = Json::parse(doctor.out);
    Words problems;
    for (const Json& each : report.at("findings")) {
        if (each.at("problem"))
            problems.push_back(each.at("kind").get<std::string>() + ' ' +
                               each.at("subject").get<std::string>());
    }
    CHECK(report.at("ok") == problems.empty());
    CHECK(doctor.status == (problems.empty() ? 0 : 1));
    return problems;
}

Words problems_of(const TestDaemon& daemon) {
    return problems_of(run(daemon.perfcore({"doctor", "--json"})));
}

TEST_CASE("doctor finds all well under the shipped policies") {
    const std::string policy = PERFCORE_SOURCE_DIR "/config/policies/thunderx2-spread.toml";
    const Finished doctor = run({built("perfcore"), "--emulate", "thunderx2", "--config", policy, "doctor"});
    CHECK(doctor.status == 0);
    CHECK(doctor.out == "All is well.\n");
}

TEST_CASE("A removed protection is logged at the start and at a reload, and shown until it is restored") {
    const std::string warning = "perfcored.toml:3 removes its write limit of 16 per 250ms";
    const bool at_start = GENERATE(false, true);
    TestDaemon daemon({"thunderx2", at_start ? no_dmc_limit : ""});
    if (!at_start) {
        CHECK_THAT(daemon.log(), !has_text("warning"));
        REQUIRE(daemon.reload(no_dmc_limit));
    }
    CHECK_THAT(daemon.log(), has_text("warning: uncore_dmc_0 has an erratum") && has_text(warning));
    CHECK(problems_of(daemon) == Words{"erratum_protection uncore_dmc_0"});
    for (const char* command : {"doctor", "status"})
        CHECK_THAT(run(daemon.perfcore({command})).out,
                   has_text("problem: uncore_dmc_0") && has_text(warning));

    REQUIRE(daemon.reload(""));
    CHECK(problems_of(daemon).empty());
}

TEST_CASE("A refused reload is shown until one succeeds") {
    TestDaemon daemon({"generic"});
    REQUIRE_FALSE(daemon.reload("[[policy]]\npmu = '*'\nmux = 'of'\n"));
    CHECK(problems_of(daemon) == Words{"refused_reload "});
    CHECK_THAT(run(daemon.perfcore({"doctor"})).out, has_text("perfcored.toml:3") && has_text("--check"));
    REQUIRE(daemon.reload(""));
    CHECK(problems_of(daemon).empty());
}

TEST_CASE("doctor names a process that holds perf events, and not the daemon") {
    Connected rig({});
    if (!needs(rig.outcome("open", {{"event", "cpu-clock"}}) == "ok",
               "a kernel that lets the daemon count.")) {
        CHECK_THAT(problems_of(rig), Catch::Matchers::VectorContains(std::string("paranoia ")));
        return;
    }
    Process perf(
        {"perf", "stat", "-e", "task-clock,page-faults", "sh", "-c", "echo counting; exec sleep 600"});
    perf.await("counting");
    using Catch::Matchers::VectorContains;
    CHECK_THAT(problems_of(rig), VectorContains(fmt::format("perf_user {}", perf.pid())) &&
                                     !VectorContains(fmt::format("perf_user {}", rig.pid())));
    CHECK_THAT(run(rig.perfcore({"doctor"})).out,
               has_text(fmt::format("'perf' (process {}) holds 2", perf.pid())));
}

TEST_CASE("doctor finds a low limit on descriptors") {
    const int limit = GENERATE(200, 20'000);
    const TestDaemon daemon({.launcher = {"prlimit", fmt::format("--nofile={}", limit)}});
    CHECK(std::ranges::count(problems_of(daemon), "descriptors ") == (limit == 200 ? 1 : 0));
}

TEST_CASE("doctor reports a daemon that cannot be reached or started") {
    const Scratch folder;
    const Words where =
        GENERATE_REF(Words{"--socket", folder.root() / "none"}, Words{"--emulate", "no-such-machine"});
    const Finished doctor = run(Words{built("perfcore")} + where + Words{"doctor", "--json"});
    CHECK(problems_of(doctor).at(0) == "daemon ");
}

}  // namespace
}  // namespace perfcore::testing
