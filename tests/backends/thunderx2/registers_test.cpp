// The driver against the model, register by register.

#include "tests/support/catch.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/thunderx2_bench.hpp"

namespace perfcore::testing {

using BusWrites = std::vector<BlockBench::Access>;

TEST_CASE("L3C events take the lowest free counter") {
    BlockBench l3c("l3c");
    CHECK(l3c.code_of("uncore_l3c_0/read_request/").config[0] == 0x0D);
    l3c.open("uncore_l3c_0/read_request/");
    CHECK(l3c.writes == BusWrites{{0xA8, 0x68}});
    CHECK(l3c.reads.back().offset == 0xAC);

    l3c.open("inv_request");
    l3c.open("inv_hit");
    CHECK(l3c.code_of("uncore_l3c_0/read_hit/").config[0] == 0x17);
    l3c.open("uncore_l3c_0/read_hit/");
    CHECK(l3c.peek(0xC0) == 0xB8);
    CHECK(l3c.reads.back().offset == 0xC4);
}

TEST_CASE("DMC events share one control register") {
    BlockBench dmc("dmc");
    CHECK(dmc.code_of("uncore_dmc_0/cnt_cycles/").config[0] == 0x01);
    Event& cycles = dmc.open("uncore_dmc_0/cnt_cycles/");
    CHECK(dmc.peek(0x234) == 0x00000002);
    CHECK(dmc.reads.back().offset == 0x240);

    CHECK(dmc.code_of("uncore_dmc_0/data_transfers/").config[0] == 0x0D);
    dmc.open("uncore_dmc_0/data_transfers/");
    CHECK(dmc.peek(0x234) == 0x00001A02);
    CHECK(dmc.reads.back().offset == 0x24C);

    dmc.core.close(cycles);
    CHECK(dmc.peek(0x234) == 0x00001A00);
}

TEST_CASE("The unknown bits of the DMC control register are kept") {
    BlockBench dmc("dmc", {{0x234, 0xC1C1C1C1}});
    Event& event = dmc.open("read_txns");
    CHECK(dmc.peek(0x234) == 0xC1C1C1DF);
    dmc.core.close(event);
    CHECK(dmc.peek(0x234) == 0xC1C1C1C1);
}

TEST_CASE("The first CCPI2 event starts the block") {
    BlockBench link("ccpi2");
    CHECK(link.code_of("uncore_ccpi2_0/req_pktsent/").config[0] == 0x3D);
    link.open("uncore_ccpi2_0/req_pktsent/");
    CHECK(link.writes == BusWrites{{0x10C, 0xC3D}, {0x108, 0x13}, {0x12C, 0x08}});
}

TEST_CASE("A CCPI2 count is read through the select register, in two halves") {
    BlockBench link("ccpi2");
    link.open("req_pktsent");
    link.open("snoop_pktsent");
    link.set_rate("data_pktsent", 4294967312.0 / 2);
    Event& third = link.open("data_pktsent");
    link.clock.advance(2s);
    CHECK(link.value(third) == 4294967312);
    CHECK(link.peek(0x12C) == 0x0A);
    CHECK(link.peek(0x134) == 1);
    CHECK(link.peek(0x130) == 0x10);
}

TEST_CASE("An L3C count spans a wrap and stands for sixteen tiles") {
    BlockBench l3c("l3c", {{0xAC, 0xFFFFFF00}});
    l3c.set_rate("read_hit", 0);
    Event& event = l3c.open("read_hit");
    l3c.poke(0xAC, 0x00000100);
    CHECK(l3c.value(event) == 8192);
}

TEST_CASE("data_transfers carries the remainder that Linux drops at each read") {
    BlockBench dmc("dmc");
    dmc.set_rate("data_transfers", 0);
    Event& event = dmc.open("data_transfers");
    dmc.poke(0x240, 1003);
    CHECK(dmc.value(event) == 2000);
    dmc.poke(0x240, 2006);
    CHECK(dmc.value(event) == 4008);
}

TEST_CASE("Adding and deleting a CCPI2 event neither zeroes nor stops the others, as it does in Linux") {
    BlockBench link("ccpi2");
    link.set_rate("req_pktsent", 1000);
    Event& steady = link.open("req_pktsent");
    link.clock.advance(1s);
    Event& visitor = link.open("snoop_pktsent");
    link.clock.advance(1s);
    link.core.close(visitor);
    link.clock.advance(1s);
    CHECK(link.value(steady) == 3000);

    link.core.close(steady);
    std::erase_if(link.writes, [](const BlockBench::Access& write) { return write.offset != 0x108; });
    CHECK(link.writes == BusWrites{{0x108, 0x13}, {0x108, 0}});
}

TEST_CASE("A carry between the halves of a CCPI2 read does not tear the count") {
    // One count a nanosecond and one nanosecond an access, so each start puts the carry at another access.
    const auto before_carry = GENERATE(range(0, 6));
    BlockBench link("ccpi2");
    link.set_rate("req_pktsent", 1e9);
    Event& event = link.open("req_pktsent");
    const auto start = static_cast<std::uint64_t>((1LL << 32) - before_carry);
    link.clock.advance(Duration{start});
    link.before_read = [&](std::uint32_t) { link.clock.stall(1ns); };
    const std::uint64_t value = link.value(event);
    CHECK(value > start);
    CHECK(value < start + 6);
}

TEST_CASE("Narrow counters are polled within a second, at no cost in writes") {
    BlockBench l3c("l3c");
    l3c.open("read_hit");
    l3c.writes.clear();
    for (int second = 0; second < 5; ++second) {
        l3c.reads.clear();
        l3c.clock.advance(1s);
        CHECK_FALSE(l3c.reads.empty());
    }
    CHECK(l3c.writes.empty());
}

TEST_CASE("A poll late enough to hide a wrap flags the counts that it touched, until a reset") {
    BlockBench l3c("l3c");
    Event& event = l3c.open("read_hit");
    l3c.clock.stall(999ms);
    CHECK_FALSE(l3c.count(event).since_reset().wrapped);

    l3c.clock.stall(3s);
    Event& latecomer = l3c.open("read_hit");
    l3c.clock.advance(10s);
    CHECK(l3c.count(event).since_reset().wrapped);
    CHECK_FALSE(l3c.count(latecomer).since_reset().wrapped);

    l3c.core.reset(event, Reach::event);
    CHECK_FALSE(l3c.count(event).since_reset().wrapped);
}

TEST_CASE("Probing writes nothing, and what an earlier owner left running is stopped at the end") {
    const auto [block, control, junk] = GENERATE(table<std::string, std::uint32_t, std::uint32_t>(
        {{"l3c", 0xB8, 0x68}, {"dmc", 0x234, 0x1A000000}, {"ccpi2", 0x108, 0x3}}));
    BlockBench bench(block, {{control, junk}});
    CHECK(bench.writes.empty());
    CHECK(bench.core.quiesce());
    CHECK(bench.peek(control) == 0);
}

TEST_CASE("A device that faults puts its events in error, with their counts kept") {
    BlockBench l3c("l3c");
    l3c.set_rate("read_hit", 16'000);
    Event& event = l3c.open("read_hit");
    l3c.clock.advance(1s);
    l3c.before_read = [](std::uint32_t) { throw Refusal(EIO, "The device is gone."); };
    l3c.clock.advance(100ms);
    const Count count = l3c.count(event);
    CHECK(count.state == Count::State::error);
    CHECK(count.reason == "The device is gone.");
    CHECK(count.since_reset().value == 16'000);
    CHECK(count.total.running == 1s);

    l3c.before_read = nullptr;
    l3c.core.enable(event, Reach::event);
    l3c.clock.advance(1s);
    CHECK(l3c.value(event) == 32'000);
}

}  // namespace perfcore::testing
