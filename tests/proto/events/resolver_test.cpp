#include "proto/events/resolver.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/sample_catalogs.hpp"

namespace perfcore::events {
namespace {

std::string refusal_for(std::string_view event, const SampleCatalogs& machine) {
    return testing::refusal_of([&] { resolve(event, machine.all); });
}

}  // namespace

TEST_CASE("Every spelling resolves, without listing tracepoints") {
    const auto [event, expected] = GENERATE(table<std::string, std::string>({
        {"nv_scf_0/cmem_rd_data/", "nv_scf_0 0x1a5"},
        {"nv_scf_0/CMEM_RD_DATA/", "nv_scf_0 0x1a5"},
        {"nv_scf_0/event=cmem_rd_data/", "nv_scf_0 0x1a5"},
        {"nv_scf_0/event=0x1a5,filter=3,name=foo/", "nv_scf_0 0x1a5 config1=0x3"},
        {"nv_scf_0/event=010/", "nv_scf_0 0xa"},
        {"nv_scf_0/event=0xfff/", "nv_scf_0 0xfff"},
        {"nv_scf_0//", "nv_scf_0 0x0"},
        {"nv_scf_0/r1a5/", "nv_scf_0 0x1a5"},
        {"nv_scf_0/r0x1A5,filter/", "nv_scf_0 0x1a5 config1=0x1"},
        {"nv_scf_0/config=1,config1=2,config2=3,config3=4/",
         "nv_scf_0 0x1 config1=0x2 config2=0x3 config3=0x4"},
        {"nv_scf_0/event=1,event=2/", "nv_scf_0 0x3"},
        {"nv_scf_0/cmem_rd_data,event=2/", "nv_scf_0 0x1a7"},
        {"nv_scf_0/split=6/", "nv_scf_0 0x1200000000"},
        {"nv_scf_0/bw,period=1000/:uD", "nv_scf_0 0x2 config2=0x10 period=1000 x0.5 MiB :uD"},
        {"nv_scf_0/by_port,filter=0/", "nv_scf_0 0x3"},
        {"nv_scf_0/filter=2,by_port/", "nv_scf_0 0x3 config1=0x2"},
        {"nv_scf_0/secret_event/", "nv_scf_0 0x7"},
        {"nv_scf_0/3abc/", "nv_scf_0 0x6"},
        {"nv_scf_0/cycles/", "nv_scf_0 0x100"},
        {"cxl_mem0.0/upper_ev/", "cxl_mem0.0 0xa"},
        // A bare word is a term first, then an alias, then a raw code.
        {"nv_scf_0/edge/", "nv_scf_0 0x0 config2=0x10"},
        {"nv_scf_0/event=edge/", "nv_scf_0 0x5"},
        {"nv_scf_0/read/", "nv_scf_0 0x4"},
        {"read", "nv_scf_0 0x4; nv_scf_1 0x4"},
        // Several PMUs.
        {"nv_scf/event=1/", "nv_scf_0 0x1; nv_scf_1 0x1"},
        {"nv_*_0/event=1/", "nv_scf_0 0x1; nv_pcie_0 0x1"},
        {"nv_scf_[1-9]/event=1/", "nv_scf_1 0x1"},
        {"nv_sc?/event=1/", "nv_scf_0 0x1; nv_scf_1 0x1"},
        {"nv_*/cmem_rd_data/", "nv_scf_0 0x1a5; nv_scf_1 0x1a5"},
        {"upper_EV:k", "nv_pcie_0 0xa :k; cxl_mem0.0 0xa :k"},
        {"by_port/filter=1/", "nv_scf_0 0x3 config1=0x1; nv_scf_1 0x3 config1=0x1"},
        // The CPU and the kernel.
        {"r1A5:u", "cpu 0x1a5 :u"},
        {"r3c/umask=1/", "cpu 0x13c"},
        {"cycles:u", "cpu hardware 0x0 :u"},
        {"cycles/period=5,name=c/k", "cpu hardware 0x0 period=5 :k"},
        {"cpu/branches/", "cpu hardware 0x4"},
        {"software/cs/", "software 0x3"},
        {"software/config=2/", "software 0x2"},
        {"syscalls:sys_enter_read", "tracepoint 0x2bc"},
        {"sched:sched_switch:u", "tracepoint 0x12c :u"},
        {"sched:sched_switch/period=2/u", "tracepoint 0x12c period=2 :u"},
        {"tracepoint/sched:sched_switch/", "tracepoint 0x12c"},
        {"9p:9p_client_req", "tracepoint 0x5a"},
        {"xhci-hcd:xhci_dbg_init", "tracepoint 0x5b"},
        {"node:attach", "tracepoint 0x5c"},
    }));
    const SampleCatalogs machine;
    CAPTURE(event);
    CHECK(describe(event, machine.all) == expected);
    for (const ResolvedEvent& resolved : resolve(event, machine.all)) {
        CHECK(describe(resolved.spelling, machine.all) == describe(resolved, machine.all));
    }
    CHECK(machine.tracepoints.listings == 0);
}

TEST_CASE("A spelling names its PMU or tracepoint") {
    const auto [event, expected] = GENERATE(table<std::string, std::string>({
        {"CMEM_RD_DATA:u", "nv_scf_0/cmem_rd_data/u"},
        {"nv_scf/filter = 16, bw, name=x/", "nv_scf_0/bw,filter=0x10/"},
        {"cs", "software/context-switches/"},
        {"r1a5", "cpu/config=0x1a5/"},
        {"sched:sched_sw*", "sched:sched_switch"},
        {"sched:sched_switch:ku", "sched:sched_switch:uk"},
    }));
    CHECK(resolve(event, SampleCatalogs().all).at(0).spelling == expected);
}

TEST_CASE("A tracepoint glob gives one event for each match") {
    const SampleCatalogs machine;
    CHECK(describe("syscalls:sys_enter_read*:u", machine.all) == "tracepoint 0x2bc :u; tracepoint 0x2bd :u");
    CHECK(describe("s*:*_[sw]????", machine.all) == "tracepoint 0x2be");
    CHECK(resolve("*:*", machine.all).size() == 7);
}

TEST_CASE("A mistake is refused with its cause and the nearest names") {
    const auto [event, code, cause] = GENERATE(table<std::string, std::string, std::string>({
        {"cmem_rd_dta", "ENOENT", "There is no event 'cmem_rd_dta'. Did you mean 'cmem_rd_data'?"},
        {"cycels", "ENOENT", "Did you mean 'cycles'"},
        {"secret_evnt", "ENOENT", "Run 'perfcore list'"},
        {"Task-Clock", "ENOENT", "Did you mean 'task-clock'"},
        {"INSTRUCTIONS", "ENOENT", "Did you mean 'instructions'"},
        {"sys_enter_write", "ENOENT", "Did you mean 'syscalls:sys_enter_write'"},
        {"sched:sched_swich", "ENOENT",
         "no tracepoint 'sched:sched_swich'. Did you mean 'sched:sched_switch'?"},
        {"sched:nothing*", "ENOENT", "no tracepoint"},
        {"R1234", "ENOENT", "no event 'R1234'"},
        {"r0x1234", "ENOENT", "no event 'r0x1234'"},
        {"nv_scf_0", "ENOENT", "is a PMU"},
        {"nv_sfc_0/bw/", "ENOENT", "no PMU or event 'nv_sfc_0'. Did you mean 'nv_scf_0'"},
        {"NV_SCF_0/bw/", "ENOENT", "Did you mean 'nv_scf_0'"},
        {"nv/bw/", "ENOENT", "no PMU"},
        {"zz*/bw/", "ENOENT", "no PMU"},
        {"instrctions/period=1/", "ENOENT", "Did you mean 'instructions'"},
        {"nv_scf_0/cmem_rd_dta/", "ENOENT", "Did you mean 'nv_scf_0/cmem_rd_data/'?"},
        {"nv_scf/event=cmem_rd_dta/", "ENOENT", "Did you mean 'nv_scf/cmem_rd_data/'?"},
        {"nv_scf_0/qq/", "ENOENT", "'nv_scf_0' has no event or term 'qq'. Run 'perfcore list'"},
        {"nv_*/cmem_rd_data,filtr/", "ENOENT", "no event or term 'filtr'. Did you mean 'filter'?"},
        {"nv_scf_0/cpu-cycles/", "ENOENT", "no event or term 'cpu-cycles'"},
        {"nv_scf_0/EVENT=1/", "EINVAL", "no term 'EVENT'; its terms are event, split, filter, edge, config,"},
        {"nv_*/event=1,filter=1/", "EINVAL", "nv_pcie_0 has no term 'filter'"},
        {"nv_scf_0/event=0x1000/", "EINVAL", "12-bit term 'event' of nv_scf_0; the most it takes is 0xfff."},
        {"nv_scf_0/split=16/", "EINVAL", "4-bit term 'split'"},
        {"nv_scf_0/filter=ff/", "EINVAL", "takes a number, not 'ff'"},
        {"nv_scf_0/by_port,filter=?/", "EINVAL", "takes a number"},
        {"nv_scf_0/by_port/", "EINVAL", "write nv_scf_0/by_port,filter=NUMBER/"},
        {"nv_scf_0/bw,cycles/", "EINVAL", "'bw' and 'cycles' are both events"},
        {"r10000000000000000", "EINVAL", "wider than 64 bits"},
        {"cycles/event=1/", "EINVAL", "into another event"},
        {"task-clock/config=2/", "EINVAL", "into another event"},
        {"cycles:uu", "EINVAL", "modifier 'u' is repeated"},
        {"cycles:x", "EINVAL", "no modifier 'x'"},
        {"bw:uxx", "EINVAL", "no modifier 'x'"},
        {"r1a5:U", "EINVAL", "no modifier 'U'"},
        {"cycles,bw", "EINVAL", "one event at a time"},
    }));
    CAPTURE(event);
    CHECK_THAT(refusal_for(event, SampleCatalogs()),
               testing::has_text(code + ": ") && testing::has_text(cause));
}

TEST_CASE("An exact PMU name does not stand for its numbered namesakes") {
    SampleCatalogs machine;
    machine.all.push_back({"nv_scf", &machine.pcie});
    CHECK(describe("nv_scf/bw/", machine.all) == "nv_scf 0x9");
}

TEST_CASE("A generic name goes to every CPU PMU that has it under any spelling") {
    SampleCatalogs machine;
    const Catalog small{{Format::parse("event", "config:0-7")}, {{"cycles", "event=0x11"}}};
    machine.all.push_back({"small", &small, true});
    CHECK(describe("cpu-cycles", machine.all) == "cpu hardware 0x0; small 0x11");
    CHECK(describe("instructions", machine.all) == "cpu hardware 0x1");
    CHECK(describe("r5", machine.all) == "cpu 0x5; small 0x5");
}

TEST_CASE("A generic name that the machine lacks is unsupported, not mistyped") {
    SampleCatalogs machine;
    machine.remove("cpu");
    machine.remove("software");
    CHECK(describe("cycles", machine.all) == "nv_scf_0 0x100; nv_scf_1 0x100");

    const std::string event = GENERATE("cpu-cycles", "instructions:u", "LLC-load-misses", "r1a5", "faults");
    CAPTURE(event);
    CHECK_THROWS_AS(resolve(event, machine.all), UnsupportedEvent);
    CHECK_THAT(refusal_for(event, machine), testing::has_text("ENOENT: "));
    CHECK(machine.tracepoints.listings == 0);
}

TEST_CASE("An unreadable tracefs is reported only for tracepoints") {
    SampleCatalogs machine;
    machine.tracepoints.readable = false;
    CHECK(refusal_for("sched:sched_switch", machine) == "EACCES: Cannot read tracefs.");
    CHECK(refusal_for("sched:*", machine) == "EACCES: Cannot read tracefs.");
    CHECK(describe("cmem_rd_data", machine.all) == "nv_scf_0 0x1a5; nv_scf_1 0x1a5");
    CHECK(describe("*/upper_ev/", machine.all) == "nv_pcie_0 0xa; cxl_mem0.0 0xa");
    CHECK_THAT(refusal_for("cycels", machine), testing::has_text("Did you mean 'cycles'"));
    CHECK_THAT(refusal_for("cycles:x", machine), testing::has_text("no modifier 'x'"));
}

}  // namespace perfcore::events
