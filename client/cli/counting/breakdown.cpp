#include "client/cli/counting/breakdown.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/error.hpp"

namespace perfcore::cli {
namespace {

class RowMaker {
public:
    RowMaker(std::span<const Selected> selection, const Target& target, Breakdown breakdown,
             const CountsBySource& counts, Duration elapsed)
        : selection_(selection), target_(target), breakdown_(breakdown), counts_(counts), elapsed_(elapsed) {}

    std::vector<Row> rows() const {
        std::vector<Cells> cells;
        std::set<Place> places;
        for (std::size_t index = 0; index < selection_.size(); ++index) {
            for (const auto& [cell, sources] : cells.emplace_back(cells_of(index))) places.insert(cell.place);
        }
        if (places.empty())
            places.insert(coarsened({.cpu = target_.cpus.empty() ? 0 : target_.cpus.front(), .socket = 0}));

        std::vector<Row> rows;
        for (std::size_t index = 0; index < selection_.size(); ++index) {
            // As in perf, an event that is nowhere has a row wherever others have, and the duration has one.
            if (cells[index].empty()) {
                for (const Place& place : places) {
                    cells[index][{.place = place}] = {};
                    if (selection_[index].is_duration) break;
                }
            }
            for (const auto& [cell, sources] : cells[index]) rows.push_back(row_of(index, cell, sources));
        }
        if (breakdown_.by != Aggregation::socket) return rows;

        std::vector<Row> by_socket;
        for (const Place& place : places)
            std::ranges::copy_if(rows, std::back_inserter(by_socket),
                                 [&](const Row& row) { return row.place == place; });
        return by_socket;
    }

private:
    /// Which of an event's rows.
    struct Cell {
        std::optional<std::size_t> match;
        Place place;

        auto operator<=>(const Cell&) const = default;
    };
    using Cells = std::map<Cell, std::vector<Source>>;

    Place coarsened(const Place& place) const {
        if (breakdown_.by == Aggregation::global) return {};
        if (breakdown_.by == Aggregation::cpu) return {.cpu = place.cpu};
        if (!place.socket)
            throw Refusal(EPROTO, "This perfcored is too old to say which socket a CPU is on. Update it.");
        return {.socket = place.socket};
    }

    Cells cells_of(std::size_t index) const {
        Cells cells;
        const auto& matches = selection_[index].matches;
        for (std::size_t match = 0; match < matches.size(); ++match) {
            for (const Place& place : places_of(matches[match], target_)) {
                const Cell cell{breakdown_.merge ? std::nullopt : std::optional(match), coarsened(place)};
                cells[cell].push_back({index, match, place.cpu});
            }
        }
        return cells;
    }

    Row total_of(const Selected& selected, std::span<const Source> sources) const {
        if (!selected.wants_counters()) return selected.row;
        std::vector<PartCount> parts;
        for (const Source& source : sources) {
            if (const auto found = counts_.find(source); found != counts_.end())
                parts.insert(parts.end(), found->second.begin(), found->second.end());
        }
        return summed(selected.row, parts);
    }

    Row row_of(std::size_t index, const Cell& cell, std::span<const Source> sources) const {
        const Selected& selected = selection_[index];
        Row row = total_of(selected, sources);
        row.place = cell.place;
        std::set<std::optional<int>> cpus;
        for (const Source& source : sources) cpus.insert(source.cpu);
        row.cpus = std::max<std::size_t>(cpus.size(), 1);
        if (cell.match) {
            row.pmu = selected.matches[*cell.match].pmu;
            if (!selected.unmerged_labels.empty()) row.label = selected.unmerged_labels[*cell.match];
        }
        if (selected.is_duration) {
            row.value = static_cast<long double>(elapsed_.count());
            row.enabled = row.running = elapsed_;
        }
        if (selected.term && selected.term->index == 0)
            row.metric = inputs_of(index, *selected.term, sources);
        return row;
    }

    MetricInputs inputs_of(std::size_t first, const MetricTerm& metric,
                           std::span<const Source> sources) const {
        MetricInputs inputs{metric.definition, samples_of(first, metric, sources)};
        for (Source source : sources) {
            if (const proto::Match& match = selection_[first].matches[source.match]; match.uncore)
                inputs.pmus.insert(match.pmu);
            for (const Selected& term : selection_.subspan(first, metric.definition->terms.size())) {
                inputs.flags.merge(total_of(term, {&source, 1}).flags);
                inputs.user_only = inputs.user_only || term.user_only;
                ++source.selected;
            }
        }
        return inputs;
    }

    std::vector<metrics::Sample> samples_of(std::size_t first, const MetricTerm& metric,
                                            std::span<const Source> sources) const {
        if (selection_[first].matches.empty()) return {{.missing = selection_[first].row.reason}};
        if (breakdown_.merge && !metric.incomplete.empty()) return {{.missing = metric.incomplete}};
        const auto terms = selection_.subspan(first, metric.definition->terms.size());
        for (const Selected& term : terms) {
            if (term.row.outcome != Outcome::not_supported) continue;
            return {{.missing = fmt::format("{} is not supported. {}", term.row.label, term.row.reason)}};
        }
        std::vector<metrics::Sample> samples;
        for (const Source& source : sources) {
            if (!was_never_visited(source)) samples.push_back(sample_at(source, terms));
        }
        if (samples.empty()) samples.push_back(sample_at(sources.front(), terms));
        return samples;
    }

    // A task that never ran on one kind of CPU has nothing to add there, and lacks nothing.
    bool was_never_visited(const Source& source) const {
        const auto found = counts_.find(source);
        return found != counts_.end() && std::ranges::any_of(found->second, &PartCount::confined) &&
               std::ranges::all_of(found->second, [](const PartCount& part) {
                   return part.count.time_enabled == Duration::zero() &&
                          part.count.state != proto::State::error;
               });
    }

    metrics::Sample sample_at(Source source, std::span<const Selected> terms) const {
        metrics::Sample sample;
        for (const Selected& term : terms) {
            const Row row = total_of(term, {&source, 1});
            if (row.outcome != Outcome::counted) {
                return {.missing = fmt::format("{} was not counted. {}", row.label, row.reason)};
            }
            // A task's events are enabled only while it runs, and a rate is per second on the clock.
            if (sample.terms.empty()) sample.duration = source.cpu ? row.enabled : elapsed_;
            sample.terms.push_back(static_cast<double>(row.value));
            ++source.selected;
        }
        return sample;
    }

    std::span<const Selected> selection_;
    const Target& target_;
    Breakdown breakdown_;
    const CountsBySource& counts_;
    Duration elapsed_;
};

}  // namespace

std::vector<Row> make_rows(std::span<const Selected> selection, const Target& target, Breakdown breakdown,
                           const CountsBySource& counts, Duration elapsed) {
    return RowMaker(selection, target, breakdown, counts, elapsed).rows();
}

}  // namespace perfcore::cli
