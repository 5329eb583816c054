#include "core/driver/probe.hpp"

#include <algorithm>
#include <limits>

namespace perfcore {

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

const Setting& Probe::bus() const {
    const Setting& given = device.at("bus");
    return given.is<Setting::List>() && !given.list().empty() ? given.list().front() : given;
}

}  // namespace perfcore
