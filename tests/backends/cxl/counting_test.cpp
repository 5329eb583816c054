// What a CPMU counts: conditions, filters, polling and odd devices.

#include "tests/support/cxl_rig.hpp"

namespace perfcore::testing {

TEST_CASE("Threshold, invert and edge count cycles") {
    // Of 1000 cycles, 250 have three events and 750 have two.
    CpmuRig rig;
    rig.set_rate("clock_ticks", 1e6);
    rig.set_rate("ddr_act", 2.25e6);
    for (const auto& [condition, expected] :
         std::vector<std::pair<std::string, std::uint64_t>>{{"threshold=0", 2250},
                                                            {"invert=1", 2250},
                                                            {"threshold=2", 1000},
                                                            {"threshold=3", 250},
                                                            {"threshold=4", 0},
                                                            {"threshold=1,invert=1", 0},
                                                            {"threshold=2,invert=1", 750},
                                                            {"threshold=3,invert=1", 1000},
                                                            {"threshold=3,edge=1", 250},
                                                            {"threshold=2,invert=1,edge=1", 250},
                                                            {"threshold=2,edge=1", 0},
                                                            {"edge=1", 0}}) {
        const std::string terms = "ddr_act," + condition;
        CAPTURE(terms);
        const Handle handle = rig.open(terms);
        const std::uint64_t before = rig.truth(terms);
        rig.advance(1ms);
        CHECK(rig.value(handle) == expected);
        CHECK(rig.truth(terms) - before == expected);
        rig.close(handle);
    }
    CHECK(rig.truth("ddr_act,threshold=3") == 12ULL * 250);

    const Handle dictated = rig.open_at("ddr_act,threshold=9", 5000);
    rig.advance(1ms);
    CHECK(rig.value(dictated) == 5);
}

TEST_CASE("A mask adds events up, and the HDM filter passes one decoder's") {
    CpmuRig rig;
    rig.set_rate("ddr_casrd", 1000);
    rig.set_rate("ddr_caswr", 500);
    const Handle both = rig.open("vid=0x1e98,gid=0x8000,mask=0xc");
    const Handle first = rig.open("ddr_casrd,hdm_filter_en=1,hdm=0");
    const Handle third = rig.open("ddr_casrd,hdm_filter_en=1,hdm=2");
    rig.advance(1s);
    CHECK(rig.value(both) == 1500);
    CHECK(rig.value(first) == 400);
    CHECK(rig.value(third) == 200);
    CHECK(rig.truth("ddr_casrd,hdm_filter_en=1,hdm=9") == 0);

    rig.set_rate("ddr_casrd,hdm_filter_en=1,hdm=2", 7);
    rig.advance(1s);
    CHECK(rig.value(both) == 1500 + 1307);
    CHECK(rig.value(first) == 800);
    CHECK(rig.value(third) == 207);
}

TEST_CASE("A CPMU that lacks any part of overflow handling is polled through its wraps") {
    const std::string lack = GENERATE("interrupt", "freeze", "writable_while_frozen");
    CpmuRig rig(
        {.model = "bits = 8\n" + lack + " = false", .device = "peak_per_second = 10000", .junk = true});
    const Handle handle = rig.open_at("ddr_act", 10'000);
    CHECK(rig.peek(0x208) == 0x1000000001000102);
    const Json writes = rig.inspect()["write_times"];
    rig.advance(3s);
    CHECK(rig.value(handle) == 30'000);
    CHECK_FALSE(rig.read(handle).contains("flags"));
    CHECK(rig.inspect()["write_times"] == writes);
}

TEST_CASE("Polling cannot see two wraps, so a counter that outruns its peak rate is in error") {
    CpmuRig rig({.model = "bits = 8", .device = "polled = true\npeak_per_second = 100"});
    const Handle handle = rig.open_at("ddr_act", 1e6);
    rig.advance(10us);
    CHECK(rig.value(handle) == 10);
    rig.advance(600us);
    CHECK(rig.peek(0xC08) == 98);
    CHECK(rig.value(handle) == 10);
    CHECK_THAT(rig.read(handle).dump(),
               has_text("Counter Data at 0xc08 jumped") && has_text("peak_per_second"));
}

TEST_CASE("An earlier owner's channel filter is switched off") {
    CpmuRig rig({.model = "filters = 3", .junk = true});
    const Handle handle = rig.open_at("ddr_act", 1000);
    rig.advance(1s);
    CHECK(rig.peek(0x424) == 0xFFFFFFFF);
    CHECK(rig.value(handle) == 1000);
}

TEST_CASE("A removed CXL device ends its events, and its all-ones are never a count") {
    CpmuRig rig({.model = "removed_after = '2s'", .device = GENERATE("polled = false", "polled = true")});
    const Handle handle = rig.open_at("ddr_act", 1000);
    rig.advance(1s);
    CHECK(rig.value(handle) == 1000);
    rig.advance(2s);
    rig.read(handle);
    const Json count = rig.read(handle);
    CHECK(count["state"] == "error");
    CHECK(count["value"] == 1000);
    CHECK_THAT(count["reason"].get<std::string>(), has_text("removed"));
}

}  // namespace perfcore::testing
