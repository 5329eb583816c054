// Every spelling of an event that perf 6.1 or 6.12 takes or refuses, through `perfcore stat`. Each code ticks
// at a rate of its own, so a count shows what was encoded.

#include <map>

#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {
namespace {

struct Spelling {
    std::string list;
    Words counts;
    std::string label;  ///< of the first row, if it is not the list
};

void check_spellings(const TestDaemon& daemon, const std::vector<Spelling>& spellings) {
    for (const auto& [list, counts, label] : spellings) {
        CAPTURE(list);
        const auto rows = rows_in(stat_for(daemon, {"-x;", "-C0,4", "-e", list}, 10ms));
        Words seen;
        for (const Words& row : rows) seen.push_back(row.at(0));
        CHECK(seen == counts);
        CHECK(rows.at(0).at(2) == (label.empty() ? list : label));
    }
}

TEST_CASE("every spelling of an uncore event counts what it says") {
    const TestDaemon daemon({"grace"});
    const std::string p = "nvidia_scf_pmu_0";
    for (const auto& [terms, per_second] : std::map<std::string, double>{{"cmem_rd_data", 100},
                                                                         {"cmem_rd_access", 200},
                                                                         {"event=0x1a7", 300},
                                                                         {"event=10", 400},
                                                                         {"event=3", 500},
                                                                         {"event=1", 600},
                                                                         {"event=0", 700}})
        set_rate(daemon, fmt::format("{}/{}/", p, terms), 100 * per_second);
    set_rate(daemon, "nvidia_scf_pmu_1/cmem_rd_data/", 100'000);
    set_rate(daemon, "nvidia_scf_pmu_1/cmem_rd_access/", 200'000);
    set_rate(daemon, "nvidia_pcie_pmu_0/event=0,root_port=3/", 90'000);
    check_spellings(
        daemon,
        {
            {p + "/cmem_rd_data/", {"100"}},
            {p + "/CMEM_RD_DATA/", {"100"}},
            {p + "/event=cmem_rd_data/", {"100"}},
            {p + "/event=0x1a5/", {"100"}},
            {p + "/event=0x1A5/", {"100"}},
            {p + "/event=421/", {"100"}},
            {p + "/config=0x1a5,config1=0,config2=0/", {"100"}},
            {p + "/r1a5/", {"100"}},
            {p + "/r0x1a5/", {"100"}},
            {p + "/event=010/", {"400"}},
            {p + "/event/", {"600"}},
            {p + "//", {"700"}},
            {p + "/event=1,event=2/", {"500"}},
            {p + "/cmem_rd_data,event=2/", {"300"}},
            {p + "/cmem_rd_data,name=a.b-c:d/", {"100"}, "a.b-c:d"},
            {p + "/cmem_rd_data,name='a,b=c'/", {"100"}, "a,b=c"},
            {p + "/cmem_rd_data,name=rd/", {"100"}, "rd"},
            {"nvidia_pcie_pmu_0/event = 0 , root_port = 3/", {"900"}},
            {"nvidia_pcie_pmu_0/config1=3/", {"900"}},
            {"cmem_rd_data", {"1100"}},
            {"cmem_rd_data/name=n/, cmem_rd_access", {"1100", "2200"}, "n"},
            {"nvidia_scf_pmu/cmem_rd_data/", {"1100"}},
            {"nvidia_*/cmem_rd_data/", {"1100"}},
            {"nvidia_scf_pmu_?/cmem_rd_data/", {"1100"}},
            {"nvidia_scf_pmu_[1]/cmem_rd_data/", {"1000"}},
            {"{nvidia_scf_pmu/cmem_rd_data/,nvidia_scf_pmu/cmem_rd_access/}",
             {"1100", "2200"},
             "nvidia_scf_pmu/cmem_rd_data/"},
            {"both{cmem_rd_data,cmem_rd_access}:D", {"1100", "2200"}, "cmem_rd_data"},
            {"{cmem_rd_data,cmem_rd_access}:W,duration_time", {"1100", "2200", "10000000"}, "cmem_rd_data"},
        });
}

TEST_CASE("every spelling of a CPU's event counts what it says") {
    const TestDaemon daemon({"generic"});
    set_rate(daemon, "cycles", 40'000);
    set_rate(daemon, "instructions", 80'000);
    set_rate(daemon, "emu_cpu/event=0x1a5/", 12'000);
    // The task spends three quarters of its time in user mode, and is no guest. This PMU cannot leave out
    // idle time.
    daemon.connect().call("emulator.run_task", {{"pid", 7}, {"cpu", 0}});
    check_spellings(daemon, {
                                {"cycles", {"400"}},
                                {"cpu-cycles", {"400"}},
                                {"instructions", {"800"}},
                                {"r1a5", {"120"}},
                                {"r1A5:u", {"90"}},
                                {"cycles:u", {"300"}},
                                {"cycles:k", {"100"}},
                                {"cycles:h", {"0"}},
                                {"cycles:uk", {"400"}},
                                {"cycles:D", {"400"}},
                                {"cycles:e", {"400"}},
                                {"cycles:W", {"400"}},
                                {"cycles:I", {"<not supported>"}},
                                {"cycles:H", {"400"}},
                                {"cycles:G", {"0"}},
                                {"emu_cpu/cycles/u", {"300"}},
                                {"emu_cpu/cycles/:u", {"300"}},
                                {"cycles/period=1000000/", {"400"}},
                                {"{cycles:k,instructions}:u", {"400", "600"}, "cycles:k"},
                                {"task-clock", {"10.00"}},
                                {"cs", {"<not supported>"}},
                                {"faults", {"<not supported>"}},
                                {"L1-dcache-load-misses", {"<not supported>"}},
                            });
    CHECK(rows_in(stat_for(daemon, {"-x;", "-e", "cycles", "-e", "instructions"}, 1ms)).size() == 2);
}

TEST_CASE("every spelling that perf refuses is refused") {
    const TestDaemon daemon({"grace"});
    for (std::string list : {"{cycles,{cycles}}",
                             "R1234",
                             "r0x1234",
                             "Instructions",
                             "TASK-CLOCK",
                             "Duration_time",
                             "@/cmem_rd_data,cmem_rd_access/",
                             "NVIDIA_SCF_PMU_0/cmem_rd_data/",
                             "@/EVENT=1/",
                             "cmem_rd_data cmem_rd_access",
                             "@/event=0X1a5/",
                             "@/event=1a5/",
                             "@/event=0x200000000/",
                             "@/nothing=1/",
                             "@/event=1",
                             "@/event=1,/",
                             "@/event=1/,",
                             "@/event=-1/",
                             "nvidia_scf/cmem_rd_data/",
                             "@/event=1,name='a b'/",
                             "@/event=1,name=a b/",
                             "cycles:uu",
                             "cycles:U"}) {
        if (list.starts_with('@')) list.replace(0, 1, "nvidia_scf_pmu_0");
        CAPTURE(list);
        const auto stat = run(daemon.perfcore({"stat", "-e", list, "echo", "ran"}));
        CHECK(stat.status == 129);
        CHECK(stat.out.empty());
    }
}

}  // namespace
}  // namespace perfcore::testing
