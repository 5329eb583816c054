#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "client/metrics/binding.hpp"

namespace perfcore::metrics {

/// What a metric's events counted on one CPU or uncore PMU, or under `Combine::total` on all that a row is
/// for.
struct Sample {
    std::vector<double> terms;  ///< in the definition's order, and scaled for multiplexing
    Duration duration{};        ///< the time that they stand for
    std::string missing;        ///< why there are no terms
    /// One for each term, or none if all are exact.
    std::vector<std::optional<double>> margins;
    std::vector<double> pmus;  ///< how many each term was added up from; none means one
    Variables extent;          ///< of the row's CPUs; none means the machine's
};

struct Result {
    std::optional<double> value;
    std::string reason;                ///< why there is none
    std::optional<double> margin = 0;  ///< none if unknown
};

/// The sum is unknown if either is.
void add_margin(std::optional<double>& sum, std::optional<double> margin);

/// One value for all the samples, by the definition's `combine`. There is none if any sample is missing.
/// Its margin is the sum of what each term's margin can do to it, since their errors may go together.
Result evaluate(const Definition& definition, std::span<const Sample> samples);

}  // namespace perfcore::metrics
