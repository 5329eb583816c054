#pragma once

// How counts become a row, for stat, top, export and metrics alike. Each part is scaled to the time in which
// its PMU could have counted it, and then the parts are added.

#include <compare>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/event_code.hpp"
#include "base/units.hpp"
#include "client/metrics/evaluation.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::cli {

enum class Outcome { counted, not_counted, not_supported };

enum class Aggregation { global, cpu, core, die, socket, node, thread };

/// perf's events that need no counter.
enum class ToolEvent { duration_time, user_time, system_time };

/// Into how many rows an event's count is divided.
struct Breakdown {
    Aggregation by = Aggregation::global;
    bool merge = true;                ///< the PMUs that one name stands for share a row
    bool percore_shows_cpus = false;  ///< A `percore` event has its core's sum in the row of each CPU.
};

/// What a row is for, or with nothing set for everything. A die also has its socket, and a core both.
struct Place {
    std::optional<int> cpu;
    std::optional<int> socket;
    std::optional<int> die;
    std::optional<int> core;
    std::optional<int> node;
    std::optional<int> thread;

    auto operator<=>(const Place&) const = default;
};

/// What a metric of -M is computed from.
struct MetricInputs {
    std::shared_ptr<const metrics::Definition> definition;
    std::vector<metrics::Sample> samples;
    std::size_t runs = 1;         ///< of -r, that the samples come from
    std::set<std::string> flags;  ///< of all its terms
    bool user_only = false;       ///< a term fell back to user mode
    std::set<std::string> pmus;   ///< the uncore ones that it adds up

    std::string name() const;
    metrics::Result result() const;
};

/// One line of `perfcore stat`. Its numbers are long doubles, which hold any 64-bit count exactly.
struct Row {
    std::string label;
    std::string generic;  ///< perf's main name for the event, if it has one; this chooses the metric
    Exclude exclude;      ///< a ratio is only taken between events that exclude the same
    std::string unit;
    bool fractional = false;     ///< the scale is not a whole number
    bool from_counters = false;  ///< some event was opened for it
    Outcome outcome = Outcome::counted;
    long double value = 0;
    long double unscaled = 0;             ///< what was counted while it ran, in the value's unit
    double scale = 1;                     ///< of the event's unit
    std::optional<long double> margin;    ///< in the value's unit; none if unknown
    std::optional<double> rate = 0;       ///< per second; none if a part has no estimate or no time
    std::optional<proto::Count> lacking;  ///< a part that has no estimate; one in error, if there is one
    Duration enabled{};
    Duration running{};
    std::string reason;  ///< why there is no value, or why it is in doubt
    std::set<std::string> flags;
    Place place;
    std::string comm;  ///< the name of its thread
    std::optional<std::string> cgroup;
    std::optional<ToolEvent> tool;
    bool percore = false;
    bool is_term = false;                ///< It is counted for a metric.
    std::size_t cpus = 0;                ///< how many it was counted on
    std::string pmu;                     ///< only if PMUs are not merged
    std::optional<double> deviation;     ///< with -r: the standard error, in percent of the value
    std::optional<MetricInputs> metric;  ///< on the row of one of the terms that are counted for it

    bool is_estimate() const { return outcome == Outcome::counted && running != enabled; }
};

inline double per_second(double amount, Duration time) {
    return amount / std::chrono::duration<double>(time).count();
}

/// What one of a row's events counted: on one CPU, one uncore PMU or one thread.
struct PartCount {
    proto::Count count;
    double scale = 1;
    bool of_thread = false;
    std::optional<long double> estimate = count.scaled;  ///< The exporter puts its own here.
    bool confined = false;                               ///< Its enabled time is only that on its PMU's CPUs.
    std::string_view caveat;                             ///< a warning for its row
    bool of_cgroup = false;   ///< Like a thread's, its time passes only while that runs.
    bool takes_turns = true;  ///< If not, one that never ran may have been kept waiting throughout.
};

/// For a task's event whose PMU has only some of the CPUs, on which the task spent `covered`.
void narrow_to(PartCount& part, std::optional<Duration> covered);
/// The same for the parts of one event in one task, whose PMUs have all CPUs between them. If they were
/// multiplexed, each is taken to have missed the same share of its time.
void share_time_between(std::span<PartCount* const> parts);

/// A count with the numbers of its last interval in place of its totals, if it has an interval.
proto::Count over_its_interval(proto::Count count);

/// Fills in the numbers of `row` from its parts, each scaled on its own.
Row summed(Row row, std::span<const PartCount> parts);

/// Adds a metric's next term, from the sum over that many PMUs.
void add_term(metrics::Sample& sample, const metrics::Definition& definition, const Row& sum,
              std::size_t pmus);

/// Fills in a tool event's row. As in perf, one with no time is not counted.
void set_time(Row& row, Duration time);

/// What `now` adds to `before`. The daemon has no margin for such a difference.
proto::IntervalCount difference(const proto::Count& before, const proto::Count& now);

}  // namespace perfcore::cli
