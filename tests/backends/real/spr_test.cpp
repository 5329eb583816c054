#include "base/text_file.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/fake_device_files.hpp"

namespace perfcore::testing {
namespace {

class FakePower : public FakeHost {
public:
    static constexpr const char* config =
        "[[device]]\ndriver = 'power'\nbus = { type = 'spr', take = true }\n";

    FakePower() {
        sysfs.set_cpus("8", {{8, 0}});
        sysfs.add_pmu("cpu", 4);
        sysfs.write("proc/cpuinfo", "processor\t: 8\ncpu\t\t: POWER10\nrevision\t: 2.0 (pvr 0080 0200)");
        for (const char* name : {"mmcr1", "mmcr3", "pmc1", "pmc2", "pmc3", "pmc4", "pmc5", "pmc6"})
            sysfs.write(spr(name), "0");
        sysfs.write(spr("mmcr0"), "80000200");
        sysfs.write(spr("mmcra"), "2000000000");
    }

    static std::string spr(const std::string& name) { return "sys/devices/system/cpu/cpu8/" + name; }
    std::uint64_t value_of(const std::string& name) const {
        return std::stoull(read_text(path(spr(name))).value(), nullptr, 16);
    }

    Event& open_event(const std::string& event, Exclude exclude = {}) {
        const auto resolved = service->hardware().resolve(event).at(0);
        const EventAttr attr{.code = resolved.code, .exclude = exclude, .target = {.cpu = Cpu{8}}};
        return service->core().open(service->core().pmus()[resolved.pmu], attr, nullptr, {event}, nullptr);
    }
};

}  // namespace

TEST_CASE_METHOD(FakePower, "The POWER driver counts through the SPR files") {
    REQUIRE(start(config) == "accepted");
    Event& event = open_event("cpu/config=0x100fc/");
    CHECK((value_of("mmcr1") >> 24 & 0xFF) == 0xFC);
    CHECK((value_of("mmcr0") & 0x8000'0000) == 0);

    sysfs.write(spr("pmc1"), "1f4");
    clock.advance(std::chrono::milliseconds{1});
    CHECK(service->core().read(std::array{&event}).front().since_reset().value == 500);
    service->core().close(event);
    CHECK(value_of("mmcr0") == 0x8000'0200);
    CHECK(value_of("mmcra") == 0x20'0000'0000);
}

TEST_CASE_METHOD(FakePower, "A POWER10 is held only if its counters can run or interrupt") {
    const auto [mmcr0, held] = GENERATE(table<std::string, bool>({
        {"80000200", false},  // after boot
        {"8200c300", false},  // after Linux has stopped its last event
        {"0600c300", true},
        {"8200c380", true},  // frozen by an overflow
        {"80080200", true},  // a process may write MMCR0
    }));
    CAPTURE(mmcr0);
    std::filesystem::remove_all(path("sys/bus/event_source/devices/cpu"));
    sysfs.write(spr("mmcr0"), mmcr0);
    CHECK_THAT(start("[[device]]\ndriver = 'power'\nbus = { type = 'spr' }\n"),
               has_text(held ? "held by another tool" : "accepted"));
}

TEST_CASE_METHOD(FakePower, "Stopping another tool's counters restores POWER10's protections") {
    sysfs.write(spr("mmcr0"), "0600c000");
    sysfs.write(spr("mmcra"), "1");
    REQUIRE(start(config) == "accepted");
    PmuInstance& instance = service->hardware().find("cpu").pmu->instance(Cpu{8});
    while (instance.has_leftovers()) instance.clear_one_leftover();
    CHECK(value_of("mmcr0") == 0x8000'0200);
    CHECK(value_of("mmcra") == 0x20'0000'0000);
}

TEST_CASE_METHOD(FakePower, "What takes MMCR2 is refused, with a pointer to the host backend") {
    REQUIRE(start(config) == "accepted");
    for (const Exclude exclude : {Exclude{.user = true}, {.kernel = true}, {.hv = true}, {.idle = true}}) {
        CHECK_THAT(refusal_of([&] { open_event("cpu/config=0x100fc/", exclude); }),
                   has_text("EOPNOTSUPP: To exclude a mode takes MMCR2") && has_text("host backend"));
    }
    CHECK_THAT(refusal_of([&] { open_event("cpu/config=0x010000046080/"); }),
               has_text("l2l3_sel takes MMCR2"));
}

TEST_CASE_METHOD(FakePower, "Nothing points to the host backend if the kernel has no PMU") {
    std::filesystem::remove_all(path("sys/bus/event_source/devices/cpu"));
    REQUIRE(start(config) == "accepted");
    CHECK_THAT(refusal_of([&] { open_event("cpu/config=0x100fc/", {.user = true}); }),
               has_text("takes MMCR2") && !has_text("host backend"));
    std::filesystem::remove(path(spr("mmcr0")));
    CHECK_THAT(start(config), has_text("CONFIG_PMU_SYSFS") && !has_text("host backend"));
}

TEST_CASE_METHOD(FakePower, "A machine without the SPR files says what it lacks") {
    std::filesystem::remove(path(spr("mmcr0")));
    CHECK_THAT(start(config), has_text("CONFIG_PMU_SYSFS") && has_text("host backend, which has 'cpu'"));
    sysfs.write("proc/cpuinfo", "processor\t: 0");
    CHECK_THAT(start(config), has_text("no POWER machine"));
}

}  // namespace perfcore::testing
