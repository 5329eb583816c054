// What goes over the bus. The driver and the model share a description, so a wrong number in it would cancel
// out: every offset and value here is a literal.

#include "tests/support/catch.hpp"
#include "tests/support/described_bench.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::testing {

using Accesses = DescribedBench::Accesses;

// From Linux's drivers/perf/hisilicon/hisi_uncore_hha_pmu.c.
TEST_CASE("The HHA is programmed at the registers that Linux's driver uses") {
    DescribedBench bench("hisi-hha");
    bench.probe();
    CHECK(bench.reads.front().offset == 0x1cf0);
    CHECK(bench.writes.empty());
    CHECK_FALSE(bench.asked.read_only);
    CHECK(bench.pmu().info().counters == 16);

    const Binding reads = bench.bind("rd_ddr_64b", 6);
    const Binding hits = bench.bind("edir-hit", 15);
    const Binding snoops = bench.bind("tx_snp_num", 6);
    CHECK(reads.event->shape.bits == 48);
    CHECK(bench.apply({.starts = {reads}}) ==
          Accesses{{0x0804, 0xffff}, {0x1e84, 0x001c'0000}, {0x1e04, 0x0040}, {0x1e00, 1}});
    CHECK(bench.apply({.starts = {hits}, .kept = {reads}}) ==
          Accesses{{0x1e8c, 0x4300'0000}, {0x1e04, 0x8040}});
    CHECK(bench.apply({.stops = {reads}, .starts = {snoops}, .kept = {hits}}) ==
          Accesses{{0x1e04, 0x8000}, {0x1e84, 0x0033'0000}, {0x1e04, 0x8040}});

    bench.window().write(bus::Reg64{0x1f78}, 0xffff'ffff'ffff);
    bench.reads.clear();
    bench.raw(hits);
    // All ones could be a dead device's, so its version is looked at too.
    CHECK(bench.reads == Accesses{{0x1f78, 0xffff'ffff'ffff, 64}, {0x1cf0, 0}, {0x0808, 0}});
    bench.clock.advance(1s);
    bench.writes.clear();
    bench.raw(hits);
    CHECK(bench.writes == Accesses{{0x080c, 0x8000}});

    CHECK(bench.apply({.stops = {snoops, hits}}) == Accesses{{0x1e04, 0}, {0x1e00, 0}});
    CHECK(refusal_of([&] { bench.bind("event=0x65", 0); }) == "accepted");
    CHECK_THAT(refusal_of([&] { bench.bind("event=0x66", 0); }), has_text("EINVAL"));
}

TEST_CASE("The HPET and the HDA clock are opened to be read, and never written") {
    const auto [name, event, offsets] = GENERATE(table<std::string, std::string, std::vector<std::uint32_t>>(
        {{"hpet", "ticks", {0xf4, 0xf0, 0xf4}}, {"intel-hda", "wall_clock", {0x30}}}));
    DescribedBench bench(name, true);
    bench.probe();
    CHECK(bench.asked.read_only);
    CHECK_FALSE(bench.pmu().info().counters);
    CHECK(bench.pmu().info().one_turn == Writes{0});
    CHECK_FALSE(bench.instance().has_leftovers());

    const Binding binding = bench.bind(event, 0);
    bench.reads.clear();
    bench.apply({.starts = {binding}});
    bench.raw(binding);
    bench.apply({.stops = {binding}});
    std::vector<std::uint32_t> seen;
    for (const auto& access : bench.reads) seen.push_back(access.offset);
    CHECK(seen == offsets);
    CHECK(bench.inspection().write_times.empty());
}

TEST_CASE("The xHCI runs from its first event to its last, and USBCMD keeps its other bits") {
    DescribedBench bench("xhci");
    bench.window().write(bus::Reg32{0x40}, 0x40c);
    bench.probe();
    const Binding first = bench.bind("microframes", 0);
    const Binding second = bench.bind("microframes", 0);
    CHECK(bench.apply({.starts = {first}}) == Accesses{{0x40, 0x40d}});
    CHECK(bench.apply({.starts = {second}}).empty());
    CHECK(bench.apply({.stops = {first}}).empty());
    bench.clock.advance(1s);
    bench.raw(second);
    CHECK(bench.reads.back().offset == 0x1000);
    CHECK(bench.apply({.stops = {second}}) == Accesses{{0x40, 0x40c}});
}

TEST_CASE("A carry between the halves of a counter does not tear it") {
    DescribedBench bench("hpet");
    bench.probe();
    bench.model().set_rate({.code = bench.code_of("ticks")}, 1e9);
    bench.clock.advance(Duration{0xffff'fffe});
    bench.before_read = [&](std::uint32_t offset) {
        if (offset == 0xf0) bench.clock.advance(4ns);
    };
    CHECK(bench.raw(bench.bind("ticks", 0)) == 0x1'0000'0006);
}

TEST_CASE("Set and clear registers get only their own bits, and a flag survives a write beside it") {
    DescribedBench bench(R"(
        name = "dut"
        window = 0x100
        setup = [{ offset = 0xf0, value = 0xc5acce55 }, { offset = 0xf4, bits = 1, value = 1 },
                 { offset = 0xf4, bits = 1, value = 0 }]
        enable = [{ offset = 0xe0, bits = "4-5", on = 1, off = 2 }, { set = 0xe4, clear = 0xe8, bits = 0 }]
        formats = { event = "config:0-3,8-11" }
        events = {}
        [[bank]]
        count = 2
        offset = 0
        width = 16
        peak_per_second = 1e6
        select = [{ term = "event", offset = 0x40, bits = "0-7" }, { value = 3, offset = 0x40, bits = "8-9" }]
        overflow = { offset = 0x40, bits = 31 }
        enable = { set = 0x80, clear = 0x84, offset = 0x80, bits = 4, per_register = 2, spacing = 2 }
    )");
    bench.probe();
    const Binding first = bench.bind("event=0xa5", 0);
    const Binding second = bench.bind("event=1", 1);
    const Binding third = bench.bind("event=2", 1);
    CHECK(
        bench.apply({.starts = {first}}) ==
        Accesses{
            {0xf0, 0xc5acce55}, {0xf4, 2}, {0xf4, 0}, {0x40, 0x3a5}, {0x80, 0x10}, {0xe0, 0x10}, {0xe4, 1}});
    CHECK(bench.apply({.starts = {second}, .kept = {first}}) == Accesses{{0x44, 0x301}, {0x80, 0x40}});

    bench.clock.advance(1s);
    CHECK(bench.apply({.stops = {second}, .starts = {third}, .kept = {first}}) ==
          Accesses{{0x84, 0x40}, {0x44, 0x302}, {0x80, 0x40}});
    CHECK(bench.inspection().registers.at(0x44) == 0x8000'0302);
    bench.writes.clear();
    bench.raw(third);
    CHECK(bench.writes == Accesses{{0x44, 0x8000'0302}});
    CHECK(bench.inspection().registers.at(0x44) == 0x302);
    CHECK(bench.apply({.stops = {first, third}}) == Accesses{{0x84, 0x50}, {0xe8, 1}, {0xe0, 0x20}});
}

TEST_CASE("What an earlier owner left counting is found, and stopped a register at a time") {
    DescribedBench bench("hisi-hha");
    bench.window().write(bus::Reg32{0x1e04}, 0xabcd'0421);

    SECTION("while the global enable is off, nothing counts") {
        bench.probe();
        CHECK_FALSE(bench.instance().has_leftovers());
    }
    SECTION("while it is on") {
        bench.window().write(bus::Reg32{0x1e00}, 0x11);
        bench.probe();
        while (bench.instance().has_leftovers()) bench.instance().clear_one_leftover();
        CHECK(bench.writes == Accesses{{0x1e00, 0x10}, {0x1e04, 0xabcd'0000}});
    }
}

TEST_CASE("The model refuses an access that the description does not allow") {
    DescribedBench bench("hisi-hha");
    bus::Mmio& window = bench.window();
    const std::vector<std::function<void()>> accesses{
        [&] { window.read(bus::Reg32{0x1e08}); },     [&] { window.read(bus::Reg32{0x1f00}); },
        [&] { window.read(bus::Reg32{0x1f04}); },     [&] { window.read(bus::Reg64{0x1e00}); },
        [&] { window.read(bus::Reg32{0x080c}); },     [&] { window.write(bus::Reg64{0x1e80}, 0); },
        [&] { window.write(bus::Reg32{0x1cf0}, 0); }, [&] { window.write(bus::Reg32{0x0808}, 0); }};
    for (const auto& access : accesses) CHECK_THAT(refusal_of(access), has_text("EIO"));
    CHECK(bench.model().faults() == accesses.size());
}

}  // namespace perfcore::testing
