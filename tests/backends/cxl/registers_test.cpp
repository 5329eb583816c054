// The model's registers, the driver's reading of them, and the Register Locator.

#include "backends/cxl/counters.hpp"
#include "backends/cxl/locator.hpp"
#include "base/data/toml_file.hpp"
#include "tests/support/bare_machine.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/cxl_rig.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/tapped_bus.hpp"

namespace perfcore::testing {
namespace {

using bus::Reg32;
using bus::Reg64;

// A model with no driver. Counter 0 counts the clock, which ticks each nanosecond.
struct BareCpmu : BareMachine {
    explicit BareCpmu(const std::string& keys)
        : BareMachine(data::parse_toml(CpmuVariant{keys}.toml(), "test")) {}

    bus::Mmio& mmio = *model().mmio(std::nullopt);
};

}  // namespace

TEST_CASE("A Register Locator entry gives a CPMU's BAR and offset") {
    const cxl::BarSizes bars{0, 0, 0x30E00, 0, 0x2'0000'0000, 0};
    CHECK(cxl::locate_cpmu(0x00030402, 0, bars) == cxl::BlockLocation{2, 0x30000});
    CHECK(cxl::locate_cpmu(0xFFFF04FC, 1, bars) == cxl::BlockLocation{4, 0x1'FFFF'0000});
    CHECK_FALSE(cxl::locate_cpmu(0x00030302, 0, bars));
    CHECK_THAT(refusal_of([&] { cxl::locate_cpmu(0x00030406, 0, bars); }), has_text("BAR 6"));
    CHECK_THAT(refusal_of([&] { cxl::locate_cpmu(0x00000400, 0, bars); }), has_text("ENODEV"));
    CHECK_THAT(refusal_of([&] { cxl::locate_cpmu(0xFFFF0404, 0xFFFFFFFF, bars); }), has_text("ENODEV"));
    CHECK_THAT(refusal_of([] { cxl::locate_cpmu(0x00030402, 0, {0, 0, 0x30DFF}); }),
               has_text("only 0x30dff"));
}

TEST_CASE("The CPMU model faults on a wrong width, alignment or register") {
    BareCpmu cpmu("");
    for (const std::uint32_t offset : {0x400U, 0x204U, 0x008U, 0x120U, 0x220U, 0xC20U, 0xE00U}) {
        CHECK_THAT(refusal_of([&] { cpmu.mmio.read(Reg64{offset}); }), has_text("EIO"));
        CHECK_THAT(refusal_of([&] { cpmu.mmio.write(Reg64{offset}, 0); }), has_text("EIO"));
    }
    for (const std::uint32_t offset : {0x000U, 0xC00U, 0x402U, 0x404U, 0x480U}) {
        CHECK_THAT(refusal_of([&] { cpmu.mmio.read(Reg32{offset}); }), has_text("EIO"));
        CHECK_THAT(refusal_of([&] { cpmu.mmio.write(Reg32{offset}, 0); }), has_text("EIO"));
    }
    CHECK(cpmu.model().faults() == 24);
}

TEST_CASE("The CPMU model's read-only fields ignore writes") {
    BareCpmu cpmu("vector = 0\nversion = 1\nwritable_while_frozen = false\nfreeze = false");
    for (const std::uint32_t offset : {0x000U, 0x018U, 0x100U, 0x200U, 0x208U, 0xC00U})
        cpmu.mmio.write(Reg64{offset}, ~std::uint64_t{0});
    CHECK(cpmu.mmio.read(Reg64{0x000}) == 0x1004000100303003);
    CHECK(cpmu.mmio.read(Reg64{0x018}) == 0);
    CHECK(cpmu.mmio.read(Reg64{0x100}) == 0x1E98000000000001);
    CHECK(cpmu.mmio.read(Reg64{0x200}) == 0x0000000001FF1F01);
    CHECK(cpmu.mmio.read(Reg64{0x208}) == 0xF8FFFFFFFFFF1F02);
    CHECK(cpmu.mmio.read(Reg64{0xC00}) == 0);
}

TEST_CASE("The CPMU model interrupts on the nanosecond, and stays frozen until it is unfrozen") {
    BareCpmu cpmu("bits = 8\ninterrupt_latency = '5ns'");
    std::vector<Duration> interrupts;
    cpmu.mmio.interrupt()->connect([&] { interrupts.push_back(cpmu.machine.uptime()); });
    cpmu.mmio.write(Reg64{0x200}, 0x700);
    cpmu.clock.advance(1000ns);
    cpmu.mmio.write(Reg64{0x010}, 0xE);
    CHECK(cpmu.mmio.read(Reg64{0x010}) == 1);
    cpmu.mmio.write(Reg64{0x010}, 1);
    cpmu.clock.advance(1000ns);
    CHECK(cpmu.mmio.read(Reg64{0x010}) == 0);
    CHECK(cpmu.mmio.read(Reg64{0xC00}) == 0);

    cpmu.mmio.write(Reg64{0x018}, 0xE);
    cpmu.mmio.write(Reg64{0x200}, 0x300);
    cpmu.clock.advance(600ns);
    CHECK(cpmu.mmio.read(Reg64{0xC00}) == 600 % 256);
    CHECK(interrupts == std::vector<Duration>{261ns, 2261ns, 2517ns});
}

TEST_CASE("A wrap between the reads of a value and its status bit does not tear the reading") {
    const Duration head_start{GENERATE(range(250, 258))};
    BareCpmu cpmu("bits = 8");
    const auto bus = std::make_shared<TappedBus>();
    bus->attach(cpmu.mmio);
    bus->before_read = [&](std::uint32_t) { cpmu.clock.stall(1ns); };
    cxl::Counters counters(bus, cpmu.clock, cxl::Layout(*bus), cxl::Mode::interrupt);
    cxl::CpmuEvent event;
    event.fixed_counters.set(0);
    counters.apply({.starts = {{&event, 0}}});

    cpmu.clock.stall(head_start);
    const std::uint64_t raw = counters.read({&event, 0}, {}).raw;
    CHECK(raw <= 256);
    CHECK(raw >= std::min<std::uint64_t>(nanoseconds(head_start), 256));
}

}  // namespace perfcore::testing
