#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>

#include "core/base/event_code.hpp"
#include "core/base/units.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::cli {

enum class Outcome { counted, not_counted, not_supported };

/// One line of `perfcore stat`. Its numbers are long doubles, which hold any 64-bit count exactly.
struct Row {
    std::string label;
    std::string generic;  ///< perf's main name for the event, if it has one; this chooses the metric
    Exclude exclude;      ///< a ratio is only taken between events that exclude the same
    std::string unit;
    bool fractional = false;  ///< the scale is not a whole number
    Outcome outcome = Outcome::counted;
    long double value = 0;
    std::optional<long double> margin;  ///< in the value's unit; none if unknown
    Duration enabled{};
    Duration running{};
    std::string reason;  ///< why there is no value, or why it is in doubt
    std::set<std::string> flags;

    bool is_estimate() const { return outcome == Outcome::counted && running != enabled; }
};

/// What one of a row's events counted: on one CPU, one uncore PMU or one thread.
struct PartCount {
    proto::Count count;
    double scale = 1;
    bool of_thread = false;
};

/// Fills in the numbers of `row` from its parts, each scaled on its own.
Row summed(Row row, std::span<const PartCount> parts);

/// What `now` adds to `before`. The daemon has no margin for such a difference.
proto::IntervalCount difference(const proto::Count& before, const proto::Count& now);

}  // namespace perfcore::cli
