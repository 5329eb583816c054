// What no driver can show under QEMU, which models no PMU with an interrupt and no MSR that counts.
// And what Linux's ThunderX2 driver writes. The suites run each case once they have prepared the guest.

#include <fstream>
#include <thread>

#include <poll.h>

#include "backends/host/host_machine.hpp"
#include "backends/real/cpu_files.hpp"
#include "backends/real/real_buses.hpp"
#include "base/data/toml_file.hpp"
#include "base/text_file.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/kernel_habits.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::testing {
namespace {

using namespace std::chrono_literals;
using bus::Reg32;

real::Roots roots_of_guest() {
    INFO("Only scripts/test-qemu may run this program.");
    REQUIRE_THAT(read_text("/proc/cmdline").value_or(""), has_text("perfcore_guest"));
    return {.sysfs = "/sys", .dev = "/dev", .proc = "/proc", .locks = "/run/perfcored/locks"};
}

void tell_kernel(const char* file, const char* text) { REQUIRE((std::ofstream(file) << text << std::flush)); }

class OneDescriptorPoller final : public Poller {
public:
    std::unique_ptr<Watch> watch(int fd, std::function<void()> action) override {
        fd_ = fd;
        action_ = std::move(action);
        return std::make_unique<Watch>();
    }

    /// False if nothing came.
    bool run_one(std::chrono::milliseconds patience = 60s) {
        pollfd wanted{.fd = fd_, .events = POLLIN};
        if (::poll(&wanted, 1, static_cast<int>(patience.count())) != 1) return false;
        action_();
        return true;
    }

private:
    int fd_ = -1;
    std::function<void()> action_;
};

/// QEMU's `edu` device, bound to uio_pci_generic.
struct Edu {
    static constexpr Reg32 id{0x00}, inverter{0x04}, pending{0x24}, raise{0x60}, acknowledge{0x64};

    host::HostMachine machine{"/sys", "/proc"};
    ManualClock clock;
    OneDescriptorPoller poller;
    real::RealBuses buses{{.roots = roots_of_guest(), .poller = &poller}, machine, clock};
    std::shared_ptr<bus::Mmio> registers =
        buses.open_mmio(data::parse_toml("type = 'uio'\ndevice = '0000:00:05.0'", "edu"), {.bytes = 0x100});
};

constexpr bus::Msr tsc_aux{0xC000'0103};  // where Linux keeps each CPU's number

}  // namespace

TEST_CASE_METHOD(Edu, "Every UIO interrupt arrives once", "[uio]") {
    CHECK(registers->read(id) == 0x0100'00ED);
    registers->write(inverter, 0x1234'5678);
    CHECK(registers->read(inverter) == 0xEDCB'A987);

    std::vector<std::uint32_t> seen;
    REQUIRE(registers->interrupt() != nullptr);
    registers->interrupt()->connect([&] {
        seen.push_back(registers->read(pending));
        registers->write(acknowledge, seen.back());
    });
    for (std::uint32_t number = 1; number <= 200; ++number) {
        registers->write(raise, number);
        REQUIRE(poller.run_one());
        REQUIRE(seen.size() == number);
        REQUIRE(seen.back() == number);
    }
    CHECK_FALSE(poller.run_one(0ms));
}

TEST_CASE_METHOD(Edu, "An interrupt that is acknowledged late neither storms nor blocks the next", "[uio]") {
    int raised = 0;
    registers->interrupt()->connect([&] { ++raised; });
    registers->write(raise, 1);
    REQUIRE(poller.run_one());
    CHECK_FALSE(poller.run_one(50ms));

    registers->write(acknowledge, 1);
    registers->write(raise, 2);
    clock.advance(1ms);
    REQUIRE(poller.run_one());
    CHECK(raised == 2);
    registers->write(acknowledge, 2);
}

TEST_CASE_METHOD(Edu, "A device that UIO lets go of is refused", "[uio]") {
    tell_kernel("/sys/bus/pci/drivers/uio_pci_generic/unbind", "0000:00:05.0");
    REQUIRE(poller.run_one());
    CHECK_THAT(refusal_of([&] { registers->read(id); }), has_text("ENODEV: The device behind /dev/uio0"));
}

TEST_CASE_METHOD(Edu, "In lockdown a UIO device has registers and no interrupt", "[lockdown]") {
    CHECK(registers->read(id) == 0x0100'00ED);
    CHECK(registers->interrupt() == nullptr);
}

TEST_CASE("MSRs are read and written, and a fault is named", "[msr]") {
    real::MsrFiles msrs(roots_of_guest(), {Cpu{1}});
    REQUIRE(msrs.read(tsc_aux) == 1);
    msrs.write(tsc_aux, 0xC0FFEE);
    CHECK(msrs.read(tsc_aux) == 0xC0FFEE);
    msrs.write(tsc_aux, 1);

    CHECK_THAT(refusal_of([&] { msrs.write(bus::Msr{0x6E1}, std::uint64_t{1} << 40); }),
               has_text("EIO: The CPU faulted on a write of MSR 0x6e1"));

    tell_kernel("/sys/module/msr/parameters/allow_writes", "off");
    CHECK_THAT(refusal_of([&] { msrs.write(tsc_aux, 1); }), has_text("EPERM: The kernel is set to refuse"));
    tell_kernel("/sys/module/msr/parameters/allow_writes", "on");
}

TEST_CASE("MSRs are reached through whichever CPU is online", "[msr]") {
    real::MsrFiles both(roots_of_guest(), {Cpu{1}, Cpu{0}});
    real::MsrFiles one(roots_of_guest(), {Cpu{1}});
    CHECK(both.read(tsc_aux) == 1);

    tell_kernel("/sys/devices/system/cpu/cpu1/online", "0");
    CHECK(both.read(tsc_aux) == 0);
    CHECK_THAT(refusal_of([&] { one.read(tsc_aux); }), has_text("ENXIO: Every CPU"));

    tell_kernel("/sys/devices/system/cpu/cpu1/online", "1");
    CHECK(one.read(tsc_aux) == 1);
}

TEST_CASE("The kernel's habits are listed, for the test that has the write logs", "[habits]") {
    for (int number = 0; const KernelHabit& habit : kernel_habits)
        fmt::print("habit {} {} {}{} {}\n", number++, habit.block, habit.writes, habit.or_more ? "+" : "",
                   habit.name);
    CHECK_FALSE(kernel_habits.empty());
}

TEST_CASE("The habit that $HABIT numbers is shown on socket 1", "[habit]") {
    const char* const number = std::getenv("HABIT");
    REQUIRE(number != nullptr);
    const KernelHabit& habit = kernel_habits.at(std::stoul(number));
    const auto pmu =
        roots_of_guest().sysfs / fmt::format("bus/event_source/devices/uncore_{}_1", habit.block);
    const auto kernel = host::real_kernel();
    PerfUser user(*kernel, read_number<std::uint32_t>(pmu / "type").value(),
                  read_number<int>(pmu / "cpumask").value(),
                  [](Duration time) { std::this_thread::sleep_for(time); });
    habit.run(user);
}

}  // namespace perfcore::testing
