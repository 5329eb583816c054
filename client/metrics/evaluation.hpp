#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "client/metrics/binding.hpp"

namespace perfcore::metrics {

/// What one group counted, on one CPU or uncore PMU.
struct Sample {
    std::vector<double>
        terms;            ///< in the definition's order; scaled for multiplexing, and by the events' scales
    Duration duration{};  ///< the time that they stand for
    std::string missing;  ///< why there are no terms
};

struct Result {
    std::optional<double> value;
    std::string reason;  ///< why there is none
};

/// One value for all the samples, by the definition's `combine`. There is none if any sample is missing.
Result evaluate(const Definition& definition, std::span<const Sample> samples);

}  // namespace perfcore::metrics
