#include "client/cli/stat/repeat.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace perfcore::cli {
namespace {

struct Spread {
    long double mean = 0;
    double deviation = 0;  ///< the standard error of the mean, in percent of it
};

template <typename Value>
Spread spread_of(std::span<const Table> runs, Value value) {
    const auto count = static_cast<long double>(runs.size());
    long double mean = 0;
    for (const Table& run : runs) mean += static_cast<long double>(value(run));
    mean /= count;
    if (runs.size() < 2 || mean == 0) return {mean};

    long double squares = 0;
    for (const Table& run : runs) squares += std::pow(static_cast<long double>(value(run)) - mean, 2);
    return {mean, static_cast<double>(100 * std::sqrt(squares / (count - 1) / count) / mean)};
}

Row mean_row(std::span<const Table> runs, std::size_t index) {
    Row mean = runs.front().rows[index];
    for (const Table& run : runs.subspan(1)) {
        const Row& row = run.rows.at(index);
        mean.unscaled += row.unscaled;
        mean.enabled += row.enabled;
        mean.running += row.running;
        mean.margin = mean.margin && row.margin ? std::optional(*mean.margin + *row.margin) : std::nullopt;
        mean.flags.insert(row.flags.begin(), row.flags.end());
        if (mean.outcome == Outcome::counted && !row.reason.empty()) {
            mean.outcome = row.outcome;
            mean.reason = row.reason;
        }
        if (!mean.metric || !row.metric) continue;
        std::ranges::copy(row.metric->samples, std::back_inserter(mean.metric->samples));
        mean.metric->flags.insert(row.metric->flags.begin(), row.metric->flags.end());
        ++mean.metric->runs;
    }
    mean.unscaled /= static_cast<long double>(runs.size());
    mean.enabled /= std::ssize(runs);
    mean.running /= std::ssize(runs);
    if (mean.margin) *mean.margin /= static_cast<long double>(runs.size());

    // A run in which the command used no time of that kind is a zero, and no failure to count.
    if (mean.tool && std::ranges::any_of(runs, [&](const Table& run) { return run.rows[index].value > 0; })) {
        mean.outcome = Outcome::counted;
        mean.reason.clear();
    }
    const auto counted =
        std::ranges::count(runs, Outcome::counted, [&](const Table& run) { return run.rows[index].outcome; });
    const Spread values = spread_of(runs, [&](const Table& run) { return run.rows[index].value; });
    mean.value = values.mean;
    mean.deviation = mean.outcome == Outcome::counted ? values.deviation : 0;
    if (mean.outcome != Outcome::counted && counted > 0)
        mean.reason = fmt::format("Only {} of the {} runs counted it. {}", counted, runs.size(), mean.reason);
    return mean;
}

}  // namespace

Table averaged(std::span<const Table> runs) {
    const Spread times = spread_of(runs, [](const Table& run) { return run.elapsed.count(); });
    Table mean{.elapsed = Duration(std::llround(times.mean)),
               .timestamp = runs.front().timestamp,
               .deviation = times.deviation};
    for (std::size_t index = 0; index < runs.front().rows.size(); ++index)
        mean.rows.push_back(mean_row(runs, index));
    std::ranges::transform(runs, std::back_inserter(mean.runs), &Table::elapsed);
    return mean;
}

}  // namespace perfcore::cli
