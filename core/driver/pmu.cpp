#include "core/driver/pmu.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore {

Cpu Pmu::home_cpu(Cpu asked) const {
    const PmuInfo& pmu = info();
    if (pmu.uncore) return pmu.cpus.front();
    if (std::ranges::binary_search(pmu.cpus, asked)) return asked;
    throw Refusal(ENOENT, "{} does not count on CPU {}; choose one of {}.", pmu.name, asked,
                  format_cpu_list(pmu.cpus));
}

FileDescriptor Pmu::open_direct(const EventAttr& /*attr*/, const DirectAttr& /*direct*/) {
    throw Refusal(
        EOPNOTSUPP,
        "perfcored drives {} itself, so the kernel has no descriptor for it; count it through the daemon.",
        info().name);
}

Cpu Pmu::stand_in(Cpu home, const Machine& machine) const {
    if (!info().uncore || machine.is_online(home)) return home;
    Cpu best = home;
    for (const Cpu cpu : machine.cpus()) {
        try {
            if (home_cpu(cpu) != home) continue;
        } catch (const Refusal&) {
            continue;
        }
        if (machine.socket_of(cpu) == machine.socket_of(home)) return cpu;
        if (best == home) best = cpu;
    }
    return best;
}

}  // namespace perfcore
