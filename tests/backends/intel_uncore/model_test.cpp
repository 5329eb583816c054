// The models at their registers, where no driver would take them.

#include "base/data/shipped.hpp"
#include "core/driver/probe.hpp"
#include "tests/support/bare_machine.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/tapped_bus.hpp"

namespace perfcore::testing {
namespace {

struct IntelModels : BareMachine {
    explicit IntelModels(const std::string& name = "skylake")
        : BareMachine(data::shipped_file("machines/" + name + ".toml")) {}

    std::uint64_t read(std::uint32_t msr) const { return model().msrs(Cpu{0})->read(bus::Msr{msr}); }
    void write(std::uint32_t msr, std::uint64_t value) const {
        model().msrs(Cpu{0})->write(bus::Msr{msr}, value);
    }
    void set_rate(const std::string& pmu, std::uint64_t config, double per_second) const {
        model().set_rate({pmu, {.config = {config}}}, per_second);
    }
    std::uint64_t truth(const std::string& pmu, std::uint64_t config) const {
        return model().truth({pmu, {.config = {config}}}, Cpu{0});
    }
};

}  // namespace

TEST_CASE("A counter needs its own enable and the global one, and keeps its value") {
    IntelModels package;
    package.set_rate("uncore_cbox_1", 0x34, 100);
    package.write(0x716, 5);
    const auto after_a_second = [&](std::uint64_t global, std::uint64_t select) {
        package.write(0xE01, global);
        package.write(0x710, select);
        package.clock.advance(1s);
        return package.read(0x716);
    };
    CHECK(after_a_second(0, 0x400034) == 5);
    CHECK(after_a_second(0x20000000, 0x34) == 5);
    CHECK(after_a_second(0x20000000, 0x400034) == 105);
    CHECK(after_a_second(0x20000000, 0x22) == 105);
}

TEST_CASE("Occupancy counts nothing on ARB counter 1") {
    IntelModels package;
    const std::uint64_t before = package.read(0x3B1);
    package.write(0xE01, 0x20000000);
    package.write(0x3B3, GENERATE(0x400180U, 0x400283U));
    package.clock.advance(1s);
    CHECK(package.read(0x3B1) == before);
}

TEST_CASE("Threshold, invert and edge see 2.25 events a cycle as 2, 2, 2, 3") {
    constexpr std::uint64_t edge = 1U << 18;
    constexpr std::uint64_t invert = 1U << 23;
    const auto [threshold, flags, count] = GENERATE_COPY(table<std::uint64_t, std::uint64_t, std::uint64_t>({
        {0, 0, 2250},
        {0, invert, 2250},
        {0, edge, 0},
        {2, 0, 1000},
        {3, 0, 250},
        {4, 0, 0},
        {2, invert, 0},
        {3, invert, 750},
        {4, invert, 1000},
        {2, edge, 0},
        {3, edge, 250},
        {3, edge | invert, 250},
    }));
    const std::uint64_t config = (threshold << 24) | flags | 0x0180;
    CAPTURE(config);
    IntelModels package;
    package.set_rate("uncore_clock", 0xFF, 1000);
    package.set_rate("uncore_arb", 0x0180, 2250);
    package.write(0x3B0, 0);
    package.write(0xE01, 0x20000000);
    package.write(0x3B2, config | 0x400000);
    package.clock.advance(1s);
    CHECK(package.read(0x3B0) == count);
    CHECK(package.truth("uncore_arb", config) == count);
}

TEST_CASE("A rate can be given for an event with a threshold, whose past is kept") {
    IntelModels package;
    package.set_rate("uncore_clock", 0xFF, 1000);
    package.set_rate("uncore_arb", 0x0300'0180, 250);
    package.clock.advance(1s);
    package.set_rate("uncore_arb", 0x0180, 0);
    package.clock.advance(1s);
    CHECK(package.truth("uncore_arb", 0x0300'0180) == 250);
    CHECK(package.truth("uncore_arb", 0x0180) == 2250);
    CHECK(package.truth("uncore_arb", 0x0380'0180) == 1750);
    CHECK_THAT(refusal_of([&] { package.set_rate("uncore_arb", 0x0300'0180, 1001); }),
               has_text("at most 1000"));
}

TEST_CASE("A forwarded overflow sets its status bit, and can freeze the package at that instant") {
    const bool freezes = GENERATE(false, true);
    IntelModels package;
    package.set_rate("uncore_clock", 0xFF, 1e9);
    package.set_rate("uncore_cbox_0", 0x34, 1000);
    package.write(0x395, 0);
    package.write(0x706, low_bits(44) - 499);
    package.write(0x394, 0x400000);
    package.write(0x700, 0x500034);
    package.write(0x3B2, 0x400181);  // wraps first, but is not forwarded
    package.write(0xE01, freezes ? 0xA0000000 : 0x20000000);
    package.clock.advance(1s);
    CHECK(package.read(0xE02) == 0x8);
    CHECK(package.read(0xE01) == (freezes ? 0x80000000 : 0x20000000));
    CHECK(package.read(0x706) == (freezes ? 0 : 500));
    CHECK(package.read(0x395) == (freezes ? 500'000'000 : 1'000'000'000));
}

TEST_CASE("The package faults on an absent MSR or box, a reserved bit and a write to its configuration") {
    const IntelModels package;
    CHECK(package.read(0x396) == 5);
    for (const std::uint32_t absent : {0x391U, 0x702U, 0x740U, 0xF70U})
        CHECK_THAT(refusal_of([&] { package.read(absent); }), has_text("EIO"));
    const std::map<std::uint32_t, std::uint64_t> writes{
        {0x396, 5}, {0x740, 0}, {0x700, 1U << 29}, {0x394, 0x4000FF}, {0xE01, 1U << 5}, {0x706, 1ULL << 44}};
    for (const auto& write : writes)
        CHECK_THAT(refusal_of([&] { package.write(write.first, write.second); }), has_text("EIO"));
    CHECK(package.model().faults() == 10);
}

TEST_CASE("The IMC ignores writes, and both windows take only aligned 32-bit registers") {
    const IntelModels client;
    bus::Mmio& imc = *client.model(1).mmio(std::nullopt);
    imc.write(bus::Reg32{0x5050}, 0);
    CHECK(imc.read(bus::Reg32{0x5050}) == 0xFFFFC000);
    CHECK_THAT(refusal_of([&] { imc.read(bus::Reg64{0x5050}); }), has_text("EIO"));
    CHECK_THAT(refusal_of([&] { imc.read(bus::Reg32{0x5052}); }), has_text("EIO"));
    CHECK_THAT(refusal_of([&] { imc.read(bus::Reg32{0x504C}); }), has_text("EIO"));

    const IntelModels server("sandybridge-ep");
    bus::Mmio& channel = *server.model().mmio(Cpu{0});
    CHECK_THAT(refusal_of([&] { channel.read(bus::Reg64{0xA0}); }), has_text("EIO"));
    CHECK_THAT(refusal_of([&] { channel.write(bus::Reg32{0xDA}, 0); }), has_text("EIO"));
    CHECK_THAT(refusal_of([&] { channel.write(bus::Reg32{0xF4}, 0x4); }), has_text("EIO"));
}

TEST_CASE("A carry between a server counter's two words does not tear a reading") {
    constexpr std::uint64_t carry = 1ULL << 32;
    const std::uint64_t start = carry - GENERATE(1U, 2U, 3U, 4U);
    IntelModels server("sandybridge-ep");
    TappedBus buses;
    buses.attach(*server.model().mmio(Cpu{0}));
    buses.before_read = [&](std::uint32_t) { server.clock.advance(1ns); };
    const DevicePmus pmus = probe_device({server.device(0), buses, server.machine, server.clock});
    const auto event = pmus[0]->event_init({.code = {.config = {0xFF}}}, nullptr);
    const Binding binding{event.get(), 4};
    PmuInstance& channel = pmus[0]->instance(Cpu{0});
    channel.apply({.starts = {binding}});

    server.set_rate("uncore_imc_0", 0xFF, 1e9);
    server.model().mmio(Cpu{0})->write(bus::Reg32{0xD0}, static_cast<std::uint32_t>(start));
    server.model().mmio(Cpu{0})->write(bus::Reg32{0xD4}, 0);
    const std::uint64_t raw = channel.read(binding, OperationId{}).raw;
    CHECK(raw > start);
    CHECK(raw < start + 10);
}

}  // namespace perfcore::testing
