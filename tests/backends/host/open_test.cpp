#include "tests/support/host_rig.hpp"

namespace perfcore::testing {

TEST_CASE_METHOD(FakeHost, "An open passes on what was asked for, and counts nothing") {
    const Opened plain = host->open("uncore_imc_0/event=0x17/", {.pinned = true, .exclusive = true});
    CHECK(last_request().type == imc);
    CHECK(last_request().config[0] == 0x17);
    CHECK(last_request().pid == -1);
    CHECK(last_request().pinned);
    CHECK(last_request().exclusive);
    CHECK_FALSE(last_request().exclude.any());
    CHECK_FALSE(plain.event->timeline());

    const Opened user = host->open("page-faults", {.exclude = {.kernel = true}});
    CHECK(last_request().exclude == Exclude{.kernel = true});
    clock.advance(1s);
    CHECK(kernel.switches.empty());
    CHECK(plain.count() == 0);
}

TEST_CASE_METHOD(FakeHost, "A filter that chooses no source is sent as all of them") {
    const auto [pmu, asked, sent] = GENERATE(table<std::string, std::uint64_t, std::uint64_t>({
        {"nvidia_pcie_pmu_0", 0, 0x3FF},
        {"nvidia_pcie_pmu_0", 0x5, 0x5},
        {"nvidia_pcie_pmu_0", 0x400, 0x7FF},
        {"nvidia_cnvlink_pmu_11", 0, 0xF},
        {"nvidia_mcf_gpu_pmu_0", 0, 0x3},
        {"nvidia_uncore_pmu_0", 0, 0xFFFFFFFF},
        {"nvidia_scf_pmu_0", 0, 0},
        {"nvidia_pcie_pmu_0_rc_1", 0, 0},
    }));
    sysfs.add_pmu(pmu, 30, {{"cpumask", "0"}, {"format/event", "config:0-32"}});
    rediscover();
    const Opened event = host->open(fmt::format("{}/event=1,config1={}/", pmu, asked));
    CHECK(last_request().config[1] == sent);
}

TEST_CASE_METHOD(FakeHost, "The kernel's refusals keep their errno and gain a remedy") {
    const auto refused_with = [&](int code, const EventAttr& attr = {}) {
        kernel.on_open = [code](const auto&) { return code; };
        return refusal_of([&] { host->open("uncore_imc_0/event=0x17/", attr); });
    };
    for (const int code : {EACCES, EPERM}) {
        CHECK_THAT(refused_with(code),
                   has_text(std::string(errno_name(code))) && has_text("perf_event_paranoid is 2") &&
                       has_text("needs 0 or less") && has_text("CAP_PERFMON") && has_text("seccomp"));
    }
    CHECK_THAT(refused_with(EACCES, {.target = host->task(pid)}), has_text(":u"));
    kernel.paranoid_level = 3;
    CHECK_THAT(refused_with(EACCES), has_text("CAP_PERFMON is not enough") && has_text("Set it to 2"));
    CHECK_THAT(refused_with(ENOSYS), has_text("CONFIG_PERF_EVENTS"));
    CHECK_THAT(refused_with(EMFILE), has_text("ulimit -n"));
    CHECK_THAT(refused_with(ENOENT), has_text("0x17 of uncore_imc_0") && has_text("perfcore list"));
    CHECK_THAT(refused_with(EINVAL, {.exclude = {.user = true}}), has_text("without modifiers"));
    CHECK_THAT(refused_with(EINVAL, {.target = host->task(pid)}), has_text("cannot count a task"));
    CHECK_THAT(refused_with(EIO), has_text("EIO"));
}

TEST_CASE_METHOD(FakeHost, "A pid that passes to another task is never counted in its place") {
    const Target first = host->task(pid);
    const bool before_the_open = GENERATE(false, true);
    if (before_the_open) sysfs.add_task(pid, 2);
    kernel.on_open = [&](const auto&) {
        sysfs.add_task(pid, 2);
        return 0;
    };
    CHECK_THAT(refusal_of([&] { host->open("task-clock", {.target = first}); }), has_text("ESRCH"));
    CHECK(kernel.opens == (before_the_open ? 0 : 1));
    CHECK(kernel.events.empty());
}

TEST_CASE_METHOD(FakeHost, "The kernel refuses a group that is too large for the PMU") {
    const Opened leader = host->open("uncore_imc_0/event=1/");
    std::vector<Opened> siblings(3);
    for (Opened& sibling : siblings) sibling = host->open("uncore_imc_0/event=2/", {}, &leader);
    CHECK_THAT(refusal_of([&] { host->open("uncore_imc_0/event=3/", {}, &leader); }),
               has_text("EINVAL") && has_text("more counters"));
    CHECK(kernel.switches.empty());
}

TEST_CASE_METHOD(FakeHost, "A leader must lead its group") {
    const Opened leader = host->open("cpu-clock");
    const Opened sibling = host->open("cpu-clock", {}, &leader);
    CHECK_THAT(refusal_of([&] { host->open("cpu-clock", {}, &sibling); }), has_text("does not lead"));
}

TEST_CASE_METHOD(FakeHost, "Each CPU has its own instance, and all tasks share one") {
    NamedPmu& software = host->pmu("software");
    CHECK(&software.instance(Cpu{0}) != &software.instance(Cpu{1}));
    CHECK(&software.instance(std::nullopt) != &software.instance(Cpu{0}));
    CHECK(&software.instance(std::nullopt) == &software.instance(std::nullopt));
}

}  // namespace perfcore::testing
