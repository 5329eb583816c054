#include "backends/coresight/coresight.hpp"
#include "backends/cxl/cxl.hpp"
#include "backends/described/described.hpp"
#include "backends/emu_cpu/emu_cpu.hpp"
#include "backends/intel_uncore/intel_uncore.hpp"
#include "backends/power/power.hpp"
#include "backends/thunderx2/thunderx2.hpp"
#include "core/driver/probe.hpp"

namespace perfcore {

DevicePmus probe_device(const Probe& probe, std::span<const Driver> more) {
    std::vector<Driver> drivers{
        {"coresight", coresight::probe}, {"cxl", cxl::probe},     {"described", described::probe},
        {"emu_cpu", emu_cpu::probe},     {"power", power::probe}, {"intel_uncore", intel_uncore::probe},
        {"thunderx2", thunderx2::probe},
    };
    drivers.insert(drivers.end(), more.begin(), more.end());
    return probe.device.at("driver").choose_from(drivers).probe(probe);
}

}  // namespace perfcore
