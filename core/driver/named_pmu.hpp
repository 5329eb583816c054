#pragma once

// A PMU as clients meet it: counters for the core, and names for event strings. The core sees only the
// first half.

#include <memory>
#include <vector>

#include "core/driver/pmu.hpp"
#include "proto/events/catalog.hpp"

namespace perfcore {

class NamedPmu : public Pmu {
public:
    virtual const events::Catalog& catalog() const = 0;
    /// Names that it once had, or that Linux gives it, which event strings may still use.
    virtual std::vector<std::string> former_names() const { return {}; }
    /// What the device calls itself, as in the sysfs file of that name. Empty if it does not say.
    virtual std::string identifier() const { return {}; }
    /// Whether this is a CPU's own PMU, to which `rHEX` goes.
    virtual bool is_cpu_pmu() const { return false; }
    /// The PMU that counts an event which was named under this one. It differs where one counter goes by two
    /// names, and must be scheduled as one.
    virtual const NamedPmu& owner_of(const EventCode& /*code*/) const { return *this; }
};

/// What a driver makes of one piece of hardware. PMUs of one device keep any shared registers alive between
/// them.
using DevicePmus = std::vector<std::unique_ptr<NamedPmu>>;

inline DevicePmus only(std::unique_ptr<NamedPmu> pmu) {
    DevicePmus pmus;
    pmus.push_back(std::move(pmu));
    return pmus;
}

}  // namespace perfcore
