#pragma once

// A driver's PMU, with its policy and what the core counts about it.
//
// A PMU is "limited" if its events must take turns: it has a number of counters, its own or by policy, or a
// write limit, or it is one that the kernel would multiplex and the policy forbids that. A group can have
// members of at most one limited PMU. The events of any other, such as software events, run whenever they
// are enabled.

#include <cstdint>
#include <optional>
#include <string>

#include "core/common/policy.hpp"
#include "core/common/tick_lag.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore {

struct PmuStats {
    std::uint64_t adds = 0;
    std::uint64_t dels = 0;
    std::uint64_t reads = 0;
    std::uint64_t rotations = 0;
    std::uint64_t deferred = 0;
};

/// The counters that an instance may use: its own, or fewer by policy. None if there is no bound.
std::optional<unsigned> usable_counters(const PmuInfo& info, const Policy& policy);
/// Whether that would be more under a more generous write limit.
bool limit_costs_counters(const PmuInfo& info, const Policy& policy);

struct ManagedPmu {
    Pmu& driver;
    std::vector<PmuInstance*> instances;
    Policy policy;
    bool real_device = false;
    PmuStats stats;
    TickLag tick_lag;
    std::uint64_t open_events = 0;

    const PmuInfo& info() const { return driver.info(); }
    const std::string& name() const { return info().name; }
    std::optional<unsigned> counters() const { return usable_counters(info(), policy); }

    /// For a sentence, such as "the 4 counters of uncore_l3c_0".
    std::string describe_counters() const;

    /// Whether the kernel counts its events, so that they can pass to another daemon as they are.
    bool is_the_kernels() const { return real_device && !info().has_registers; }
    /// The CPU of the instance that an earlier daemon had at `home`, if this one has it too.
    std::optional<Cpu> home_after_takeover(Cpu home) const;

    /// Whether the kernel would multiplex this PMU, and the policy says that nobody may.
    bool restrains_kernel() const { return info().kernel_multiplexes && policy.mux == Mux::off; }
    /// Whether its events queue for a turn. Those of an unlimited PMU run whenever they are enabled.
    bool limited() const { return counters() || !policy.write_limits.empty() || restrains_kernel(); }

    Writes writes() const {
        Writes total;
        for (PmuInstance* instance : instances) total += instance->meter().total();
        return total;
    }
};

}  // namespace perfcore
