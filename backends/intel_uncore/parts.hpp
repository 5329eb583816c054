#pragma once

#include <cstdint>
#include <optional>

#include "base/settings.hpp"
#include "core/driver/numbered.hpp"

namespace perfcore::intel_uncore {

struct CounterMsrs {
    bus::Msr select;
    bus::Msr value;
};

/// The register that lets all of a package's boxes count.
struct GlobalControl {
    bus::Msr msr;
    std::uint64_t enable;
};

/// A client processor's uncore.
struct ClientPart {
    /// Chooses the UNC_* names in the event file.
    const char* generation;
    std::optional<GlobalControl> global;
    CounterMsrs clock;
    /// 0 where this driver knows only the clock, and neither CBo nor ARB.
    unsigned most_cboxes;
    /// Whether the memory controller has the layout that this driver knows.
    bool has_imc;
};

/// The part with this CPUID model in family 6, if the driver knows it.
std::optional<ClientPart> find_client_part(unsigned cpu_model);

/// The part that a `cpu_model` key names. Refuses any other, on which the same MSRs can mean something else.
ClientPart client_part(const Setting& cpu_model);

}  // namespace perfcore::intel_uncore
