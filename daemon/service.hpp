#pragma once

#include <string>

#include "core/core.hpp"
#include "daemon/configuration.hpp"
#include "daemon/hardware.hpp"

namespace perfcore::daemon {

/// What all clients share: the machine, the core that schedules it, and the configuration in force.
class Service {
public:
    Service(ConfigSources sources, Clock& clock, const HostAccess& host);

    Clock& clock() const { return clock_; }
    const Hardware& hardware() const { return hardware_; }
    Core& core() { return core_; }
    const DaemonSettings& settings() const { return configuration_.daemon; }
    /// In the order of the PMUs.
    const std::vector<EffectivePolicy>& policies() const { return policies_; }
    /// Differs at each start, so that a client can tell that its handles are gone.
    const std::string& instance() const { return instance_; }

    /// Reads the configuration again. If any of it is bad, refuses and changes nothing.
    void reload();

private:
    ConfigSources sources_;
    Clock& clock_;
    Configuration configuration_;
    Hardware hardware_;
    std::vector<EffectivePolicy> policies_;
    Core core_;
    std::string instance_;
};

}  // namespace perfcore::daemon
