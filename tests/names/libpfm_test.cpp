// Vendors' names with no set-up, through the real daemon and the real libpfm4.

#include "tests/support/fake_sysfs.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/other_users.hpp"
#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {
namespace {

DaemonSetup emulating(const std::string& libpfm_pmu, const std::string& config = "") {
    return {"generic", config, true, {"env", "LIBPFM_FORCE_PMU=" + libpfm_pmu}};
}

bool has_loaded_libpfm(const TestDaemon& daemon) {
    return has_text("libpfm").match(contents(fmt::format("/proc/{}/maps", daemon.pid())));
}

}  // namespace

TEST_CASE("An event counts the same in perf's spelling and in libpfm4's") {
    Connected rig(emulating("spr"));
    rig.open("cycles");
    rig.call("resolve", {{"event", "cpu-clock"}});
    CHECK_FALSE(has_loaded_libpfm(rig));
    rig.set_rate("r20d1", 1000);
    for (const char* name :
         {"mem_load_retired.l3_miss", "MEM_LOAD_RETIRED.L3_MISS", "emu_cpu/mem_load_retired.l3_miss/",
          "MEM_LOAD_RETIRED:L3_MISS", "spr::MEM_LOAD_RETIRED:L3_MISS", "spr::mem_load_retired.l3_miss:k",
          "MEM_LOAD_RETIRED:L3_MISS:u:k",
          "spr::MEM_LOAD_RETIRED:L3_MISS:e=0:i=0:c=0:intx=0:intxcp=0:u=1:k=1:mg=0:mh=1"}) {
        const Words row = rows_in(stat_for(rig, {"-x;", "-e", name}, 1s)).at(0);
        CHECK(Words{row.at(0), row.at(2)} == Words{"2000", name});
    }
    // The idle task runs in the kernel.
    for (const char* name :
         {"mem_load_retired.l3_miss:u", "MEM_LOAD_RETIRED:L3_MISS:u", "MEM_LOAD_RETIRED:L3_MISS:k=0:u=1:D"})
        CHECK(rows_in(stat_for(rig, {"-x;", "-e", name}, 1s)).at(0).at(0) == "0");
    CHECK(has_loaded_libpfm(rig));
    CHECK(rig.open_outcome("MEM_LOAD_RETIRED:L3_MISS") == "ok");
    CHECK_THAT(run(rig.perfcore({"list", "mem_load_retired"})).out,
               has_text("emu_cpu/mem_load_retired.l3_miss/") && has_text("config=0x20d1"));
}

TEST_CASE("A name that libpfm4 could take in two ways, or in none, is refused") {
    const auto [pmu, name, why] = GENERATE(table<std::string, std::string, std::string>({
        {"spr", "mem_load_retired.l3_mis", "Did you mean 'mem_load_retired.l3_miss'"},
        {"spr", "icx::INST_RETIRED:ANY_P", "Did you mean 'inst_retired.any_p'"},
        {"spr", "mem_load_retired", "needs a unit mask"},
        {"spr", "INST_RETIRED:ANY_P:e", "':e=1'"},
        {"spr", "uops_issued.any:c=1:e", "':e=1'"},
        {"spr", "UOPS_ISSUED:ANY:C=1:I", "':i=1'"},
        {"spr", "INST_RETIRED:ANY_P:mh=0", "perf's modifiers"},
        {"spr", "INST_RETIRED:ANY_P:c=999", "cannot encode"},
        {"spr", "INST_RETIRED:ANY_P:mg=1:mh=0", "perf's modifiers"},
        {"hsw", "L2_LINES_IN:I", "l2_lines_in.i"},
        {"hsw", "L2_LINES_IN:S", "l2_lines_in.s"},
        {"amd64_fam19h_zen4", "RETIRED_INSTRUCTIONS:g", "perf's modifiers"},
    }));
    const TestDaemon daemon(emulating(pmu));
    const Finished stat = run(daemon.perfcore({"stat", "-e", name, "true"}));
    CHECK(stat.status == 129);
    CHECK_THAT(stat.err, has_text(why));
}

TEST_CASE("A private daemon honours LIBPFM_FORCE_PMU, and an emulated machine has no names without it") {
    const Words stat{built("perfcore"),         "--emulate", "generic", "stat", "-x;", "-e",
                     "ls_dispatch.ld_dispatch", "true"};
    CHECK(run(Words{"env", "LIBPFM_FORCE_PMU=amd64_fam19h_zen4"} + stat).status == 0);
    CHECK(run(stat).status == 129);
}

TEST_CASE(
    "libpfm4's spelling needs no grant for tracepoints, and a machine with no CPU PMU does not support it") {
    NEEDS_ROOT()
    const FakeSysfs sysfs;
    const bool has_pmu = GENERATE(true, false);
    if (has_pmu) sysfs.add_pmu("cpu", 999);
    const TestDaemon daemon({.config = "[[access]]\nusers = 60001\npmus = ['cpu', 'software']\n",
                             .launcher = sysfs.launcher() + Words{"env", "LIBPFM_FORCE_PMU=spr"}});
    const Words perfcore = unprivileged_perfcore(daemon);
    const auto stat = [&](const char* event) { return run(perfcore + Words{"stat", "-e", event, "true"}); };
    const Finished vendors = stat("INST_RETIRED:ANY_P:u");
    CHECK(vendors.status == 0);
    CHECK_THAT(vendors.err, has_text("<not supported>"));
    CHECK(has_text("no CPU PMU").match(vendors.err) == !has_pmu);
    for (const char* tracepoint : {"sched:sched_switch", "sched:no_such"})
        CHECK_THAT(stat(tracepoint).err, has_text("60001 may not"));
}

}  // namespace perfcore::testing
