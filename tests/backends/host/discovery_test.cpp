#include <fmt/ranges.h>

#include "tests/support/host_rig.hpp"

namespace perfcore::testing {

TEST_CASE_METHOD(FakeHost, "Discovery offers every PMU but those that take addresses, and opens nothing") {
    CHECK(host->names() == std::vector<std::string>{"software", "tracepoint", "uncore_ccpi2_0",
                                                    "uncore_ccpi2_1", "uncore_dmc_0", "uncore_dmc_1",
                                                    "uncore_imc_0", "uncore_l3c_0", "uncore_l3c_1"});
    CHECK(host->found.warnings.empty());
    CHECK(kernel.opens == 0);

    const PmuInfo& info = host->pmu("uncore_l3c_1").info();
    CHECK(info.driver == "host");
    CHECK(info.uncore);
    CHECK(info.socket == 1);
    CHECK(info.cpus == std::vector{Cpu{2}});
    CHECK(info.counters == 4);
    CHECK(info.one_restart == Writes{3});
    CHECK_FALSE(host->pmu("uncore_imc_0").info().counters);
    CHECK(host->pmu("uncore_imc_0").info().starts_groups_whole);
    CHECK(info.one_turn == Writes{2});
    CHECK(info.restrictions.no_sampling == EOPNOTSUPP);
    CHECK(host->pmu("software").info().cpus.size() == 4);
}

TEST_CASE_METHOD(FakeHost, "Events keep their units and scales") {
    sysfs.add_pmu("power", 20,
                  {{"cpumask", "0,2"},
                   {"format/event", "config:0-7"},
                   {"events/energy-pkg", "event=0x02"},
                   {"events/energy-pkg.unit", "Joules"},
                   {"events/energy-pkg.scale", "2.3283064365386962890625e-10"}});
    rediscover();
    const auto aliases = host->pmu("power").catalog().aliases();
    REQUIRE(aliases.size() == 1);
    CHECK(aliases[0].unit == "Joules");
    CHECK(aliases[0].scale == 0x1p-32);
    CHECK_FALSE(host->pmu("power").info().socket);
}

TEST_CASE_METHOD(FakeHost, "Malformed entries are skipped with a warning each") {
    sysfs.add_pmu("bad_type", 0, {{"type", "ten"}});
    sysfs.write("sys/bus/event_source/devices/no_type/cpumask", "0");
    sysfs.add_pmu("bad_mask", 21, {{"cpumask", "3-1"}});
    sysfs.add_pmu("offline", 22, {{"cpumask", "9"}});
    sysfs.add_pmu("empty_mask", 23, {{"cpumask", ""}});
    sysfs.add_pmu("kprobe_by_another_name", 6);
    sysfs.add_pmu("partly", 24,
                  {{"format/event", "config:0-7"},
                   {"format/wide", "config:0-64"},
                   {"events/good", "event=1"},
                   {"events/blank", ""},
                   {"events/odd", "event=2"},
                   {"events/odd.scale", "nan"}});
    rediscover();

    CHECK(host->names().size() == 10);
    CHECK(host->pmu("partly").catalog().formats().size() == 1);
    CHECK(host->pmu("partly").catalog().aliases().size() == 1);
    CHECK(host->found.warnings.size() == 9);
    const std::string warnings = fmt::format("{}", fmt::join(host->found.warnings, "\n"));
    for (const char* name : {"bad_type", "no_type", "bad_mask", "offline", "empty_mask", "another_name",
                             "format/wide", "events/blank", "events/odd"}) {
        CHECK_THAT(warnings, has_text(name));
    }
}

TEST_CASE_METHOD(FakeHost, "An uncore PMU answers on the CPU that stands for the one asked") {
    sysfs.set_cpus("0-3,8", {{8, 2}});
    sysfs.add_pmu("per_socket", 20, {{"cpumask", "0,2"}});
    sysfs.add_pmu("per_core", 21, {{"cpumask", "0,1,2"}});
    rediscover();
    CHECK(host->pmu("per_socket").home_cpu(Cpu{2}) == Cpu{2});
    CHECK(host->pmu("per_socket").home_cpu(Cpu{3}) == Cpu{2});
    CHECK(host->pmu("per_core").home_cpu(Cpu{1}) == Cpu{1});
    CHECK(host->pmu("uncore_l3c_1").home_cpu(Cpu{0}) == Cpu{2});
    CHECK_THAT(refusal_of([&] { host->pmu("per_socket").home_cpu(Cpu{8}); }), has_text("CPUs 0,2"));

    const Opened event = host->open("per_socket/config=1/", {.target = {.cpu = Cpu{3}}});
    CHECK(last_request().cpu == 2);

    sysfs.set_cpus("0-3", {{3, 0}});
    const Discovered other(kernel, clock, sysfs.sys(), sysfs.proc());
    CHECK_THAT(refusal_of([&] { other.pmu("per_core").home_cpu(Cpu{3}); }), has_text("no single block"));
}

TEST_CASE_METHOD(FakeHost, "A CPU PMU gains the generic names that sysfs lacks") {
    sysfs.add_pmu("cpu", 4, {{"format/event", "config:0-7"}, {"events/instructions", "event=0xc0"}});
    rediscover();
    CHECK(host->pmu("cpu").is_cpu_pmu());
    CHECK_FALSE(host->pmu("cpu").info().uncore);

    const Opened own = host->open("cpu/instructions/");
    CHECK(last_request().type == 4);
    CHECK(last_request().config[0] == 0xc0);
    const Opened generic = host->open("branch-misses");
    CHECK(last_request().type == PERF_TYPE_HARDWARE);
    CHECK(last_request().config[0] == PERF_COUNT_HW_BRANCH_MISSES);
    const Opened cache = host->open("L1-dcache-load-misses");
    CHECK(last_request().type == PERF_TYPE_HW_CACHE);
    CHECK(last_request().config[0] == 0x10000);
}

TEST_CASE_METHOD(FakeHost, "With two kinds of CPU a generic event names its PMU, and no other") {
    sysfs.add_pmu("cpu_core", 4, {{"cpus", "0-1"}});
    sysfs.add_pmu("cpu_atom", 8, {{"cpus", "2-5"}});
    rediscover();
    CHECK(host->pmu("cpu_atom").info().cpus == std::vector{Cpu{2}, Cpu{3}});
    const Opened event = host->open("cpu_atom/instructions/", {.target = {.cpu = Cpu{2}}});
    CHECK(last_request().config[0] == (std::uint64_t{8} << 32 | PERF_COUNT_HW_INSTRUCTIONS));

    const auto generic = [&](const char* pmu, std::uint64_t config) {
        const EventAttr attr{.code = {EventCode::Numbering::generic_hardware, {config}},
                             .target = {.cpu = Cpu{0}}};
        return refusal_of([&] { host->pmu(pmu).event_init(attr, nullptr); });
    };
    CHECK_THAT(generic("cpu_core", std::uint64_t{PERF_TYPE_BREAKPOINT} << 32), has_text("ENOENT"));
    CHECK_THAT(generic("software", 0), has_text("ENOENT"));
}

TEST_CASE_METHOD(FakeHost, "Where Arm's kernel refuses a generic event that names its PMU, its own is used") {
    const FakeSysfs::Files files{{"format/event", "config:0-15"},
                                 {"events/inst_retired", "event=0x0008"},
                                 {"events/pc_write_retired", "event=0x000c"}};
    for (const auto& [name, type, cpus] :
         {std::tuple{"armv8_cortex_a53", 8U, "0-1"}, {"armv8_cortex_a72", 9U, "2-3"}}) {
        sysfs.add_pmu(name, type, files);
        sysfs.add_pmu(name, type, {{"cpus", cpus}});
    }
    sysfs.add_pmu("armv8_cortex_a72", 9, {{"events/br_retired", "event=0x0021"}});
    rediscover();
    kernel.on_open = [](const host::OpenRequest& request) {
        return request.config[0] >> 32 != 0 ? ENOENT : 0;
    };

    const auto [event, type, config] = GENERATE(
        table<std::string, std::uint32_t, std::uint64_t>({{"armv8_cortex_a53/instructions/", 8, 0x08},
                                                          {"armv8_cortex_a53/branches/", 8, 0x0C},
                                                          {"armv8_cortex_a72/branches/", 9, 0x21}}));
    const Opened opened = host->open(event, {.target = host->task(pid)});
    const host::OpenRequest& request = kernel.events.begin()->second.request;
    CHECK(request.type == type);
    CHECK(request.config[0] == config);
    CHECK_THAT(refusal_of([&] { host->open("armv8_cortex_a53/bus-cycles/"); }), has_text("ENOENT"));
}

TEST_CASE_METHOD(FakeHost, "s390's cpum_cf is a CPU PMU, and a ThunderX2 without NUMA is still known") {
    sysfs.add_pmu("cpum_cf", 8, {{"format/event", "config:0-63"}});
    sysfs.add_pmu("uncore_l3c_-1", 9, {{"cpumask", "0"}});
    rediscover();
    const Opened cycles = host->open("cycles");
    CHECK(last_request().type == PERF_TYPE_HARDWARE);
    CHECK(last_request().config[0] == PERF_COUNT_HW_CPU_CYCLES);
    CHECK(host->pmu("uncore_l3c_-1").info().one_restart == Writes{3});
}

TEST_CASE_METHOD(FakeHost, "Levels and per-package events that would be summed twice are refused") {
    const FakeSysfs::Files files{{"format/event", "config:0-7"}, {"format/filter", "config1:0-7"},
                                 {"events/level", "event=1"},    {"events/level.snapshot", "1"},
                                 {"events/bytes", "event=2"},    {"events/bytes.per-pkg", "1"}};
    sysfs.add_pmu("each_cpu", 20, files);
    sysfs.add_pmu("each_socket", 21, files);
    sysfs.add_pmu("each_socket", 21, {{"cpumask", "0,2"}});
    rediscover();
    const auto opening = [&](const char* event) { return refusal_of([&] { host->open(event); }); };
    CHECK_THAT(opening("each_socket/level/"), has_text("EOPNOTSUPP: each_socket/level/ is a level"));
    CHECK_THAT(opening("each_socket/event=1,filter=3/"), has_text("is a level"));
    CHECK_THAT(opening("each_cpu/bytes/"), has_text("whole package"));
    CHECK(opening("each_socket/bytes/") == "accepted");
    CHECK(opening("each_cpu/event=3/") == "accepted");
}

TEST_CASE_METHOD(FakeHost, "Tracepoints are looked up when asked for, by name and never by path") {
    const events::Catalog& catalog = host->pmu("tracepoint").catalog();
    sysfs.add_tracepoint("module", "Loaded_Later", 301);
    sysfs.write("sys/kernel/tracing/events/sched/enable", "0");
    sysfs.write("sys/kernel/tracing/id", "1");
    CHECK(catalog.find("sched:sched_switch").value().terms == "config=300");
    CHECK(catalog.find("module:loaded_later").value().name == "module:Loaded_Later");
    CHECK(catalog.aliases().size() == 2);
    for (const char* name : {"sched_switch", "sched:nothing", "sched:enable", "..:.", ":",
                             "sched:", "sched/../sched:sched_switch", ".:sched/sched_switch"}) {
        CHECK_FALSE(catalog.find(name));
    }
}

TEST_CASE_METHOD(FakeHost, "Without tracefs in its usual place") {
    const events::Catalog& catalog = host->pmu("tracepoint").catalog();
    std::filesystem::remove_all(sysfs.sys() / "kernel/tracing/events");

    SECTION("the one under debugfs serves") {
        sysfs.add_tracepoint("a", "b", 7, "sys/kernel/debug/tracing");
        CHECK(catalog.find("a:b").value().terms == "config=7");
    }
    SECTION("a private mount serves") {
        sysfs.add_tracepoint("a", "b", 8, "sys/private");
        kernel.private_tracefs = sysfs.sys() / "private";
        CHECK(catalog.find("a:b").value().terms == "config=8");
    }
    SECTION("or else tracepoints alone are refused, with the remedy") {
        CHECK_THAT(refusal_of([&] { catalog.find("a:b"); }),
                   has_text("EPERM") && has_text("mount -t tracefs"));
        CHECK(catalog.aliases().empty());
        CHECK_FALSE(catalog.find("cycles"));
    }
}

}  // namespace perfcore::testing
