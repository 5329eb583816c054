#include "backends/intel_uncore/intel_uncore.hpp"

#include <array>

#include "backends/intel_uncore/blocks.hpp"

namespace perfcore::intel_uncore {

DevicePmus probe(const Probe& probe) {
    constexpr std::array probes{probe_package, probe_client_imc, probe_channel};
    return probes[probe.device.at("block").choice({"package", "imc", "channel"})](probe);
}

}  // namespace perfcore::intel_uncore
