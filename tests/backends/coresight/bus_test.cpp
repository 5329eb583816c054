// What cannot be seen through the socket: single accesses to the model, and the driver between two of them.

#include "backends/coresight/counters.hpp"
#include "base/data/toml_file.hpp"
#include "tests/support/bare_machine.hpp"
#include "tests/support/coresight_rig.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/tapped_bus.hpp"

namespace perfcore::testing {
namespace {

using bus::Reg32;
using bus::Reg64;

/// A model, behind a tap that can act before each read.
struct TappedModel final : BareMachine, TappedBus {
    explicit TappedModel(const std::string& keys, bool junk = false)
        : BareMachine(data::parse_toml(coresight_machine(keys, "", junk), "machine")) {
        attach(*model().mmio(std::nullopt));
    }

    coresight::Counters driver() {
        return {{std::shared_ptr<void>(), this}, coresight::Layout::read(*this, 0, false), clock};
    }
};

}  // namespace

TEST_CASE("The model faults on the wrong page, width, alignment or counter") {
    TappedModel device("pmcfgr = 0x7f04, two_pages = true");
    const auto faults = [&](auto reg) {
        return refusal_of([&] { device.read(reg); }).starts_with("EIO") &&
               refusal_of([&] { device.write(reg, 0); }).starts_with("EIO");
    };
    for (const std::uint32_t offset :
         {0x000U, 0xC80U, 0x1400U, 0x1E04U, 0x1002U, 0x1020U, 0x410U, 0xA7CU, 0xC04U}) {
        CAPTURE(offset);
        CHECK(faults(Reg32{offset}));
    }
    CHECK(faults(Reg64{0x1000}));
    CHECK(device.model().faults() == 20);
    CHECK_THAT(refusal_of([&] { device.write(Reg32{0xE00}, 0); }), has_text("EIO"));
    CHECK(device.read(Reg32{0x10F8}) == 0);

    TappedModel atomic("pmcfgr = 0x7f04, atomic = true");
    CHECK(atomic.read(Reg64{0x8}) == 0);
    CHECK_THAT(refusal_of([&] { atomic.read(Reg64{0x4}); }), has_text("EIO"));
    CHECK_THAT(refusal_of([&] { atomic.read(Reg64{0x400}); }), has_text("EIO"));
}

TEST_CASE("The model's set and clear registers share a state, which zeroing leaves alone") {
    TappedModel device("pmcfgr = 0x5f04", true);
    device.write(Reg32{0xC00}, ~0U);
    device.write(Reg32{0xC20}, 0x2);
    CHECK(device.read(Reg32{0xC00}) == 0x8000000D);
    device.write(Reg32{0xE04}, 0x2);
    CHECK(device.read(Reg32{0xE04}) == 0);
    CHECK(device.read(Reg32{0x000}) == 0);
    CHECK(device.read(Reg32{0x07C}) != 0);
    CHECK(device.read(Reg32{0xC20}) == 0x8000000D);
    CHECK(device.read(Reg32{0xC80}) == 0x8000000F);
}

TEST_CASE("The model's MCF counts nothing under a zero filter") {
    TappedModel device("identity = 0x1030036b");
    device.write(Reg32{0xA04}, 1);
    device.write(Reg32{0xC00}, 3);
    device.write(Reg32{0xE04}, 1);
    device.clock.advance(1ms);
    CHECK(device.read(Reg32{0x0}) == 0);
    CHECK(device.read(Reg32{0x4}) > 0);
}

TEST_CASE("A carry between the halves of a wide counter does not tear a reading") {
    TappedModel device("pmcfgr = 0x7f04");
    coresight::Counters driver = device.driver();
    std::deque<std::uint64_t> values{0x1'FFFFFFFF, 0x2'00000005, 0x2'00000007, 0x2'00000009};
    device.before_read = [&](std::uint32_t) {
        device.write(Reg32{0x0}, static_cast<std::uint32_t>(values.front()));
        device.write(Reg32{0x4}, static_cast<std::uint32_t>(values.front() >> 32));
        if (values.size() > 1) values.pop_front();
    };
    CHECK(driver.read({}, OperationId{}).raw == 0x2'00000009);

    std::uint32_t high = 0;
    device.before_read = [&](std::uint32_t) { device.write(Reg32{0x4}, ++high); };
    CHECK_THAT(refusal_of([&] { driver.read({}, OperationId{}); }), has_text("EIO"));
}

TEST_CASE("Changes cost what was promised, and a late overflow does not restart the PMU") {
    TappedModel device(
        GENERATE("pmcfgr = 0x5f04", "pmcfgr = 0x5f04, interrupt = true", "pmcfgr = 0x7f04, interrupt = true"),
        true);
    coresight::Counters driver = device.driver();
    const auto spent_on = [&](const Change& change) {
        const Writes cost = driver.cost(change);
        const Writes before = driver.meter().total();
        driver.apply(change);
        CHECK(driver.meter().total() == before + cost);
        return cost;
    };
    coresight::CounterEvent first;
    coresight::CounterEvent second;
    const Writes start = spent_on({.starts = {{&first, 0}}});
    CHECK(spent_on({.stops = {{&first, 0}}, .starts = {{&second, 0}}}) == driver.one_swap(false));
    CHECK(start + spent_on({.stops = {{&second, 0}}}) == driver.one_turn(false));

    driver.clear_overflow();
    CHECK(device.read(Reg32{0xE04}) == 0);
}

}  // namespace perfcore::testing
