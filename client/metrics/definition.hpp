#pragma once

// One `[[metric]]` of a metrics file, whose format is in docs/metrics.md.

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings.hpp"

namespace perfcore::metrics {

/// The variable that stands for the time counted.
inline constexpr std::string_view seconds_variable = "seconds";

/// The constants that count something. In a row for part of the machine, they are that part's.
inline constexpr std::array<std::string_view, 5> extent_variables{"#num_cpus", "#num_cpus_online",
                                                                  "#num_cores", "#num_dies", "#num_packages"};
inline constexpr std::array<std::string_view, 7> machine_variables{
    "#smt_on", "#core_wide", "#has_pmem", "#slots", "#system_tsc_freq", "#num_chips", "#cores_per_chip"};

class Calculation;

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
    total,    ///< as in perf, it is applied to each event's total, and the events may be on different PMUs
};

/// How to compute a metric on one kind of PMU. A name may have several of these.
struct Definition {
    std::string name;
    std::vector<std::string> groups;
    std::string about;
    std::string unit;
    std::string pmu;  ///< a name or glob as in an event string, or empty
    std::vector<Term> terms;
    std::map<std::string, std::string> uses;  ///< other metrics, by their variables
    std::string formula;
    double scale = 1;  ///< of its value as it is shown; other metrics get it without
    Combine combine = Combine::sum;
    bool grouped = true;
    std::string instances;    ///< a constant, if there is one metric for each value of the `?` in its events
    std::string unconfirmed;  ///< what is in doubt about the formula, or empty
    std::string origin;       ///< "file:line"

    /// Set when it is selected on a machine. `terms` are then those that it needs there, other metrics' too.
    std::shared_ptr<Calculation> calculation;
    std::string unavailable;  ///< why there is no calculation

    /// The event string of a term, on one PMU or on a pattern of them.
    std::string event_on(std::string_view named_pmu, const Term& term) const;
};

/// The definitions in a file. Refuses a mistake with its line.
std::vector<Definition> read_definitions(const Setting& file);

}  // namespace perfcore::metrics
