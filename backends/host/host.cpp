#include "backends/host/host.hpp"

#include <linux/perf_event.h>

#include "backends/host/host_pmu.hpp"
#include "backends/host/sysfs.hpp"
#include "backends/host/tracepoints.hpp"
#include "proto/events/generic_names.hpp"

namespace perfcore::host {

HostPmus discover(Kernel& kernel, const Machine& machine, const Clock& clock,
                  const std::filesystem::path& sysfs) {
    HostPmus host;
    const auto shared = std::make_shared<SharedDescriptors>();
    const auto offer = [&](PmuDescription description) {
        host.pmus.push_back(
            std::make_unique<HostPmu>(System{kernel, machine}, shared, clock, std::move(description)));
    };
    const std::vector<Cpu> online(machine.cpus().begin(), machine.cpus().end());

    offer({.name = "software",
           .type = PERF_TYPE_SOFTWARE,
           .cpus = online,
           .catalog =
               std::make_unique<events::Catalog>(std::vector<events::Format>{}, events::software_aliases())});
    offer({.name = "tracepoint",
           .type = PERF_TYPE_TRACEPOINT,
           .cpus = online,
           .catalog = std::make_unique<TracepointCatalog>(kernel, sysfs)});
    for (PmuDescription& pmu : describe_sysfs_pmus(sysfs, machine, host.warnings)) offer(std::move(pmu));
    return host;
}

}  // namespace perfcore::host
