#pragma once

#include <map>

#include "backends/described/description/description.hpp"
#include "emulator/flow.hpp"

namespace perfcore::emulator {

/// What happens around a described device, whether or not it is counted. Times are the machine's uptime.
class DescribedEvents {
public:
    explicit DescribedEvents(const described::Description& description) : description_(description) {}

    /// The one code for all that the device cannot tell apart. Refuses an event that it cannot count.
    described::Config identify(const std::string& pmu, const described::Config& code) const;
    void set_rate(const std::string& pmu, const described::Config& event, double per_second, Duration now);
    /// How often it had happened by a time, which is not before its last change of rate.
    std::uint64_t total(const described::Config& event, Duration time) {
        return Flow::whole_events(flow_of(event).amount(time));
    }

private:
    double fastest(const described::Config& event) const;
    Flow& flow_of(const described::Config& event);

    const described::Description& description_;
    std::map<described::Config, Flow> flows_;
};

}  // namespace perfcore::emulator
