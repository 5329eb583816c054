#pragma once

// How a driver finds its hardware. It is given its `[[device]]` table and the buses, and returns its PMUs.
// A probe may read registers and never writes one, so that `--check` is harmless.

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/clock.hpp"
#include "base/machine.hpp"
#include "base/settings.hpp"
#include "core/driver/mmio.hpp"
#include "core/driver/named_pmu.hpp"
#include "core/driver/numbered.hpp"

namespace perfcore {

/// What a driver needs of a window of registers.
struct Window {
    /// From the address that the configuration gives to the end of the last register.
    std::uint32_t bytes = 0;
    /// A device that is only read is neither claimed nor stopped.
    bool read_only = false;
    /// Chooses the copy of a device that each CPU or socket has one of.
    std::optional<Cpu> cpu;

    struct Part {
        std::uint32_t offset = 0;
        std::uint32_t bytes = 0;
    };
    /// Another device may lie between these. With none, the whole window is this one's.
    std::vector<Part> used;
};

/// Opens what the `bus` table of a `[[device]]` names. A driver cannot tell a model from silicon.
class Buses {
public:
    virtual ~Buses() = default;
    virtual std::shared_ptr<bus::Mmio> open_mmio(const Setting& bus, const Window& window) = 0;
    /// The MSRs that `cpu`'s whole package shares, through whichever of its CPUs is online at each access.
    virtual std::shared_ptr<bus::Msrs> open_msrs(const Setting& bus, Cpu cpu) = 0;
    /// The same for `window.cpu`, where each part of the window is one MSR, and other devices may have the
    /// rest.
    virtual std::shared_ptr<bus::Msrs> open_some_msrs(const Setting& bus, const Window& window) {
        return open_msrs(bus, window.cpu.value());
    }
    virtual std::shared_ptr<bus::Sprs> open_sprs(const Setting& bus, Cpu cpu) = 0;

    /// Whether the host backend has a PMU of this name, to which a refusal could send the user.
    virtual bool kernel_has_pmu(const std::string& /*name*/) const { return false; }
};

/// What a driver is given to find its hardware with. Probing reads registers and writes none.
struct Probe {
    const Setting& device;  ///< its `[[device]]` table
    Buses& buses;
    const Machine& machine;
    Clock& clock;
    std::vector<std::string> names_taken;  ///< by the devices that were probed before
    bool follows_unnamed = false;          ///< an earlier device was left out before its name was known
    /// A driver that knows its PMU's name before it opens the bus puts it here, in case that fails.
    mutable std::string pmu_name;

    /// The CPU that stands for the socket which the device's `socket` key names.
    Cpu first_cpu_of_socket() const;
    int socket() const;
    /// Its `bus`, or the first if that is a list.
    const Setting& bus() const;
};

/// What the `driver` of a `[[device]]` can name.
struct Driver {
    std::string name;
    DevicePmus (*probe)(const Probe&) = nullptr;
};

/// Runs the driver that a `[[device]]` names, which is built in or one of `more`.
DevicePmus probe_device(const Probe& probe, std::span<const Driver> more = {});

}  // namespace perfcore
