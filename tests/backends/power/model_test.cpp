#include "base/data/toml_file.hpp"
#include "tests/support/bare_machine.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/power_rig.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::testing {
namespace {

/// The model with no driver. Cycles happen once a nanosecond, and PMC1 selects them.
struct BareThread : BareMachine {
    explicit BareThread(std::uint32_t pvr = power9_pvr)
        : BareMachine(data::parse_toml(PowerVariant{pvr}.toml(), "machine.toml")) {
        model().set_rate({.code = {.config = {0x1E}}}, 1e9);
        model().sprs(Cpu{0})->interrupt()->connect([this] { ++interrupts; });
        write(spr::mmcr1, 0x1E00'0000);
    }

    std::uint64_t read(std::uint32_t number) { return model().sprs(Cpu{0})->read(bus::Spr{number}); }
    void write(std::uint32_t number, std::uint64_t value) {
        model().sprs(Cpu{0})->write(bus::Spr{number}, value);
    }
    bool read_faults(std::uint32_t number) {
        return refusal_of([&] { read(number); }).starts_with("EIO");
    }
    bool write_faults(std::uint32_t number) {
        return refusal_of([&] { write(number, 0); }).starts_with("EIO");
    }

    int interrupts = 0;
};

constexpr std::uint32_t problem_state(std::uint32_t number) { return number - 16; }

}  // namespace

TEST_CASE("the model faults on a register that the processor lacks") {
    BareThread thread;
    CHECK(thread.read(spr::mmcr0) == 0x8000'0000);
    CHECK(thread.read_faults(spr::mmcr3));
    CHECK(thread.write_faults(spr::mmcr3));
    CHECK(thread.read_faults(spr::pmc(7)));
    CHECK(thread.write_faults(287));
    CHECK(thread.model().faults() == 4);
    CHECK_FALSE(BareThread(power10_pvr).write_faults(spr::mmcr3));
}

TEST_CASE("problem-state numbers obey PMCC and reach only some bits") {
    BareThread thread(power10_pvr);
    CHECK(thread.read_faults(problem_state(spr::mmcr1)));
    thread.write(spr::mmcr0, 0x8000'0000);
    CHECK(thread.read(problem_state(spr::mmcr1)) == 0x1E00'0000);
    CHECK(thread.write_faults(problem_state(spr::pmc(1))));
    thread.write(spr::mmcr0, 0x200);
    CHECK(thread.read_faults(problem_state(spr::mmcr1)));
    thread.write(spr::mmcr0, 0x4'0000);
    CHECK(thread.read_faults(problem_state(spr::pmc(1))));

    thread.write(spr::mmcr0, 0x8'0000);
    thread.write(problem_state(spr::mmcr2), ~0ULL);
    thread.write(problem_state(spr::mmcr0), ~0ULL);
    CHECK(thread.read(spr::mmcr2) == 0x4020'1008'0402'0000);
    CHECK(thread.read(spr::mmcr0) == 0x8408'0080);
    CHECK(thread.read(problem_state(spr::mmcr0)) == 0x8400'0080);
    CHECK(thread.write_faults(problem_state(spr::mmcr1)));

    thread.write(spr::mmcr0, 0xC'0000);
    CHECK(thread.read_faults(problem_state(spr::pmc(5))));
    CHECK_FALSE(thread.write_faults(problem_state(spr::pmc(4))));
}

TEST_CASE("each freeze bit of MMCR0 stops its own counters in its own state") {
    const auto [mmcr0, pmc1, pmc6] = GENERATE(table<std::uint64_t, std::uint64_t, std::uint64_t>({
        {0, 1111, 111},
        {0x8000'0000, 0, 0},
        {0x4000'0000, 101, 101},
        {0x2000'0000, 1110, 110},
        {0x1, 1011, 11},
        {0x100, 1111, 1111},
        {0x20, 0, 111},
        {0x10, 1111, 0},
        {0x2, 111, 111},
    }));
    CAPTURE(mmcr0);
    BareThread thread;
    thread.write(spr::mmcr0, mmcr0);
    thread.clock.advance(1000ns);
    Duration time = 1ns;
    for (const auto mode : {emulator::user_mode, emulator::kernel_mode, emulator::hv_mode}) {
        thread.machine.run_task(Pid{7}, Cpu{0}, mode);
        thread.clock.advance(std::exchange(time, time * 10));
    }
    CHECK(thread.read(spr::pmc(1)) == pmc1);
    CHECK(thread.read(spr::pmc(2)) == 0);
    CHECK(thread.read(spr::pmc(6)) == pmc6);
}

TEST_CASE("bit 31 freezes the counters at its nanosecond, and is a level") {
    BareThread thread;
    thread.write(spr::pmc(1), 0x8000'0000 - 100);
    thread.write(spr::mmcr0, 0x0600'8000);
    thread.clock.stall(1ms);
    CHECK(thread.read(spr::pmc(1)) == 0x8000'0000);
    CHECK(thread.read(spr::mmcr0) == 0x8200'8080);
    thread.clock.advance(1ms);
    CHECK(thread.interrupts == 1);

    thread.write(spr::mmcr0, 0x0600'8000);
    CHECK(thread.read(spr::mmcr0) == 0x8200'8080);
    thread.clock.advance(1ms);
    CHECK(thread.interrupts == 2);
}

TEST_CASE("a counter without its overflow enable wraps at 2^32") {
    BareThread thread;
    thread.write(spr::mmcr0, 0x0600'4000);
    thread.clock.advance(Duration{0x1'0000'0005});
    CHECK(thread.read(spr::pmc(1)) == 5);
    CHECK(thread.interrupts == 0);
}

}  // namespace perfcore::testing
