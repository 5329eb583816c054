#pragma once

// One `[[metric]]` of a metrics file, whose format is in docs/metrics.md.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings.hpp"

namespace perfcore::metrics {

/// The variable that stands for the time counted.
inline constexpr std::string_view seconds_variable = "seconds";

/// A variable of the formula: an event's count, scaled as `perfcore stat` prints it.
struct Term {
    std::string variable;
    std::string event;                ///< what stands between the PMU's slashes, or with no PMU all of it
    std::optional<std::string> unit;  ///< that the event must have
};

/// How the counts of several PMUs or CPUs make one value.
enum class Combine {
    sum,      ///< their values add up, as bandwidths do
    average,  ///< the formula is applied to their average counts, which weights a ratio by its traffic
};

/// How to compute a metric on one kind of PMU. A name may have several of these.
struct Definition {
    std::string name;  ///< letters, digits and underscores
    std::string about;
    std::string unit;
    std::string pmu;  ///< a name or glob as in an event string, or empty
    std::vector<Term> terms;
    std::string formula;
    Combine combine = Combine::sum;
    std::string unconfirmed;  ///< what is in doubt about the formula, or empty
    std::string origin;       ///< "file:line"

    /// The event string of a term, on one PMU or on a pattern of them.
    static std::string event_on(std::string_view pmu, const Term& term);
};

/// The definitions in a file. Refuses a mistake with its line.
std::vector<Definition> read_definitions(const Setting& file);

}  // namespace perfcore::metrics
