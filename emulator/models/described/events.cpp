#include "emulator/models/described/events.hpp"

#include <algorithm>
#include <limits>

#include "emulator/model.hpp"
#include "emulator/models/described/decoding.hpp"

namespace perfcore::emulator {

described::Config DescribedEvents::identify(const std::string& pmu, const described::Config& code) const {
    const std::vector<unsigned> usable = description_.counters_for(code);
    if (!usable.empty()) return canonical_event(description_, description_.counters[usable.front()], code);
    throw Refusal(EINVAL, "No counter of {} can count that event, with {}; correct that.", pmu,
                  description_.terms_at_fault(code));
}

void DescribedEvents::set_rate(const std::string& pmu, const described::Config& event, double per_second,
                               Duration now) {
    check_rate(pmu, per_second, fastest(event));
    flow_of(event).set_rate(per_second, now);
}

double DescribedEvents::fastest(const described::Config& event) const {
    std::uint64_t peak = std::numeric_limits<std::uint64_t>::max();
    for (const unsigned index : description_.counters_for(event))
        peak = std::min(peak, description_.counters[index].bank->peak_per_second.value_or(peak));
    return static_cast<double>(peak);
}

Flow& DescribedEvents::flow_of(const described::Config& event) {
    if (const auto known = flows_.find(event); known != flows_.end()) return known->second;
    std::uint64_t number = 0;
    for (const std::uint64_t word : event) number = (number * 3) + (word % 1'000'003);
    return flows_.emplace(event, Flow(arbitrary_rate(number, std::min(fastest(event), 4e7)))).first->second;
}

}  // namespace perfcore::emulator
