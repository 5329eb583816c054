#include "client/cli/stat/metrics.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace perfcore::cli {
namespace {

struct Ratio {
    std::string_view event;
    std::string_view base;
    double factor;
    std::string_view unit;
    int decimals;
    std::string_view suffix;
};

constexpr std::array ratios{
    Ratio{"instructions", "cpu-cycles", 1, "insn per cycle", 2, " "},
    Ratio{"branch-misses", "branch-instructions", 100, "of all branches", 2, "%"},
    Ratio{"cache-misses", "cache-references", 100, "of all cache refs", 3, " %"},
    Ratio{"stalled-cycles-frontend", "cpu-cycles", 100, "frontend cycles idle", 2, "%"},
    Ratio{"stalled-cycles-backend", "cpu-cycles", 100, "backend cycles idle", 2, "%"},
    Ratio{"L1-dcache-load-misses", "L1-dcache-loads", 100, "of all L1-dcache accesses", 2, "%"},
    Ratio{"L1-icache-load-misses", "L1-icache-loads", 100, "of all L1-icache accesses", 2, "%"},
    Ratio{"LLC-load-misses", "LLC-loads", 100, "of all LL-cache accesses", 2, "%"},
    Ratio{"dTLB-load-misses", "dTLB-loads", 100, "of all dTLB cache accesses", 2, "%"},
    Ratio{"iTLB-load-misses", "iTLB-loads", 100, "of all iTLB cache accesses", 2, "%"},
};

bool is_clock(const Row& row) { return row.generic == "task-clock" || row.generic == "cpu-clock"; }

double clock_nanoseconds(const Row& clock) {
    return static_cast<double>(clock.value) * (clock.unit == "msec" ? 1e6 : 1);
}

/// The rows that were counted in one place and cgroup.
struct Neighbours {
    std::vector<const Row*> rows;
    double clock_total = 0;
    int clocks = 0;

    /// The CPU time that rates are taken over: the mean of the clocks, or 0.
    double cpu_nanoseconds() const { return clocks == 0 ? 0 : clock_total / clocks; }
};

std::optional<Metric> ratio_metric(const Ratio& ratio, const Row& row, const Neighbours& neighbours) {
    const auto found = std::ranges::find_if(neighbours.rows, [&](const Row* other) {
        return other->generic == ratio.base && other->exclude == row.exclude && other->pmu == row.pmu;
    });
    const Row* const base = found != neighbours.rows.end() ? *found : nullptr;
    if (base == nullptr || base->value == 0) return std::nullopt;
    return Metric{static_cast<double>(row.value / base->value) * ratio.factor, std::string(ratio.unit),
                  ratio.decimals, ratio.suffix};
}

Metric rate_metric(double per_second) {
    Metric metric{per_second, "/sec"};
    for (const char* unit : {"K/sec", "M/sec", "G/sec"}) {
        if (metric.value > 1000) metric = {metric.value / 1000, unit};
    }
    return metric;
}

/// perf puts a metric's name after its unit and two spaces.
Metric defined_metric(const MetricInputs& inputs) {
    const metrics::Definition& definition = *inputs.definition;
    const metrics::Result result = inputs.result();
    return {.value = result.value.value_or(0),
            .unit = definition.unit.empty() ? inputs.name() : definition.unit + "  " + inputs.name(),
            .unavailable = result.reason,
            .unconfirmed = result.value ? definition.unconfirmed : "",
            .margin = result.margin};
}

std::optional<Metric> metric_of(const Row& row, const Neighbours& neighbours, Duration elapsed) {
    if (row.metric) return defined_metric(*row.metric);
    if (row.outcome != Outcome::counted) return std::nullopt;
    if (const auto* ratio = std::ranges::find(ratios, row.generic, &Ratio::event); ratio != ratios.end()) {
        return ratio_metric(*ratio, row, neighbours);
    }
    if (is_clock(row)) {
        if (elapsed <= Duration::zero()) return std::nullopt;
        return Metric{clock_nanoseconds(row) / static_cast<double>(elapsed.count()), "CPUs utilized"};
    }

    const double cpu_time = neighbours.cpu_nanoseconds();
    if (cpu_time == 0) return std::nullopt;
    const double per_nanosecond = static_cast<double>(row.value) / cpu_time;
    return row.generic == "cpu-cycles" ? Metric{per_nanosecond, "GHz"} : rate_metric(per_nanosecond * 1e9);
}

}  // namespace

std::optional<std::string> metric_heading(const Row& row) {
    if (row.metric) return defined_metric(*row.metric).unit;
    if (row.outcome == Outcome::not_supported || row.is_term) return std::nullopt;
    if (row.generic == "cpu-cycles") return "GHz";
    const auto* ratio = std::ranges::find(ratios, row.generic, &Ratio::event);
    if (ratio == ratios.end()) return std::nullopt;
    return (ratio->unit.starts_with("of all") ? row.label + ' ' : "") += ratio->unit;
}

std::vector<std::optional<Metric>> metrics_of(std::span<const Row> rows, Duration elapsed) {
    std::map<std::pair<Place, std::optional<std::string>>, Neighbours> by_place;
    for (const Row& row : rows) {
        if (row.outcome != Outcome::counted) continue;
        Neighbours& neighbours = by_place[{row.place, row.cgroup}];
        neighbours.rows.push_back(&row);
        if (!is_clock(row)) continue;
        neighbours.clock_total += clock_nanoseconds(row);
        ++neighbours.clocks;
    }
    std::vector<std::optional<Metric>> metrics;
    metrics.reserve(rows.size());
    for (const Row& row : rows) metrics.push_back(metric_of(row, by_place[{row.place, row.cgroup}], elapsed));
    return metrics;
}

}  // namespace perfcore::cli
