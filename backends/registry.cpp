#include <algorithm>
#include <array>
#include <limits>

#include <fmt/format.h>

#include "backends/coresight/coresight.hpp"
#include "backends/cxl/cxl.hpp"
#include "backends/described/described.hpp"
#include "backends/emu_cpu/emu_cpu.hpp"
#include "backends/intel_uncore/intel_uncore.hpp"
#include "backends/power/power.hpp"
#include "backends/thunderx2/thunderx2.hpp"
#include "core/driver/probe.hpp"

namespace perfcore {
namespace {

struct Driver {
    const char* name;
    DevicePmus (*probe)(const Probe&);
};

constexpr std::array drivers{
    Driver{"coresight", coresight::probe}, Driver{"cxl", cxl::probe},
    Driver{"described", described::probe}, Driver{"emu_cpu", emu_cpu::probe},
    Driver{"power", power::probe},         Driver{"intel_uncore", intel_uncore::probe},
    Driver{"thunderx2", thunderx2::probe},
};

}  // namespace

int Probe::socket() const {
    return static_cast<int>(device.at("socket").integer(0, std::numeric_limits<int>::max()));
}

Cpu Probe::first_cpu_of_socket() const {
    const auto cpus = machine.cpus();
    const auto cpu = std::ranges::find(cpus, socket(), [&](Cpu each) { return machine.socket_of(each); });
    if (cpu == cpus.end())
        device.at("socket").reject_as_unmet(fmt::format("socket {} has no online CPU.", socket()));
    return *cpu;
}

DevicePmus probe_device(const Probe& probe) {
    std::vector<std::string> names;
    for (const Driver& driver : drivers) names.emplace_back(driver.name);
    return drivers[probe.device.at("driver").choice(names)].probe(probe);
}

}  // namespace perfcore
