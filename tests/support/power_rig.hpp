#pragma once

#include <fmt/format.h>

#include "backends/power/event.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

constexpr std::uint32_t power8_pvr = 0x004D'0200;
constexpr std::uint32_t power9_pvr = 0x004E'1200;
constexpr std::uint32_t power10_pvr = 0x0080'0200;

namespace spr {
constexpr std::uint32_t mmcr0 = 795;
constexpr std::uint32_t mmcr1 = 798;
constexpr std::uint32_t mmcr2 = 785;
constexpr std::uint32_t mmcr3 = 754;
constexpr std::uint32_t mmcra = 786;
constexpr std::uint32_t pmc(unsigned n) { return 786 + n; }
}  // namespace spr

/// A machine that a user might describe.
struct PowerVariant {
    std::uint32_t pvr = power9_pvr;
    bool bare_metal = false;
    bool interrupt = true;
    bool junk = false;

    std::string toml() const {
        return fmt::format(R"([emulator]
sockets = ["0"]
junk = {}
models.cpu = {{ type = "power", pvr = {}, bare_metal = {}, interrupt = {} }}
[[device]]
driver = "power"
bare_metal = {}
bus = {{ type = "emulator", model = "cpu" }}
)",
                           junk, pvr, bare_metal, interrupt, bare_metal);
    }
    power::Processor processor() const { return power::Processor::from_pvr(pvr, bare_metal).value(); }
};

/// A POWER machine on the manual clock, and a connection to it.
class PowerRig : public Connected {
public:
    explicit PowerRig(const std::string& machine, const std::string& config = "")
        : Connected({machine, config}) {}
    explicit PowerRig(const PowerVariant& variant) : PowerRig(variant.toml()) {}

    void run(int pid, int cpu = 0) { run_task(pid, cpu); }
    void run(int pid, const char* mode) {
        call("emulator.run_task", {{"pid", pid}, {"cpu", 0}, {"mode", mode}});
    }

    /// Of CPU 0. A register that the processor lacks is 0.
    std::uint64_t peek(std::uint32_t number) {
        const Json registers = inspect("cpu")["registers"];
        return std::stoull(registers.value(fmt::format("{:#x}", number), "0"), nullptr, 16);
    }

    /// Where the event that was opened with this name runs, or 0.
    unsigned pmc_of(const std::string& name) {
        const Json status = call("status");
        for (const Json& event : status["pmus"][0]["instances"][0]["running"]) {
            if (event["event"].get<std::string>().find(name) != std::string::npos)
                return event["counter"].get<unsigned>() + 1;
        }
        return 0;
    }
};

}  // namespace perfcore::testing
