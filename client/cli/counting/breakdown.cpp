#include "client/cli/counting/breakdown.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/error.hpp"
#include "client/metrics/calculation.hpp"

namespace perfcore::cli {

RowMaker::RowMaker(std::span<const Selected> selection, const Target& target, Breakdown breakdown,
                   std::span<const OpenPart> parts)
    : selection_(selection), target_(target), breakdown_(breakdown) {
    const bool by_thread = breakdown_.by == Aggregation::thread;
    for (const auto& [part, event] : parts) {
        parts_.emplace(
            Source{part.selected, part.match, part.request.cpu, by_thread ? part.request.pid : std::nullopt},
            parts_.size());
    }

    std::set<Place> places;
    for (std::size_t index = 0; index < selection_.size(); ++index) {
        for (const auto& [cell, sources] : cells_.emplace_back(cells_of(index))) {
            if (!selection_[index].row.percore || breakdown_.by != Aggregation::cpu)
                places.insert(cell.place);
        }
    }
    if (places.empty()) {
        const Place first{.cpu = target.cpus.empty() ? 0 : target.cpus.front(),
                          .socket = 0,
                          .thread = target.tasks.empty() ? 0 : target.tasks.front()};
        places.insert(coarsened(first, breakdown_.by));
    }

    for (std::size_t index = 0; index < selection_.size(); ++index) {
        // As in perf, an event that is nowhere has a row wherever others have, and the duration has one.
        if (cells_[index].empty()) {
            for (const Place& place : places) {
                cells_[index][{.place = place}] = {};
                if (selection_[index].row.tool) break;
            }
        }
        for (const auto& [cell, sources] : cells_[index]) {
            std::set<std::optional<int>> cpus;
            for (const Source& source : sources) cpus.insert(source.cpu);
            recipes_.push_back(
                {index, cell, sources, parts_of(sources), std::max<std::size_t>(cpus.size(), 1)});
        }
    }
    if (breakdown_.by != Aggregation::cpu && !by_thread)
        std::ranges::stable_sort(recipes_, {}, [](const Recipe& recipe) { return recipe.cell.place; });
}

Place RowMaker::coarsened(const Place& place, Aggregation by) const {
    using enum Aggregation;
    if (by == global) return {};
    if (by == cpu) return {.cpu = place.cpu};
    if (by == thread) return {.thread = place.thread};
    if (!place.socket)
        throw Refusal(EPROTO, "This perfcored is too old to say which socket a CPU is on. Update it.");
    if (by == socket) return {.socket = place.socket};
    const auto known = target_.topology.find(place.cpu.value());
    const proto::CpuPlace where = known != target_.topology.end() ? known->second : proto::CpuPlace{};
    if (by == node) return {.node = where.node};
    return {.socket = place.socket,
            .die = where.die,
            .core = by == core ? std::optional(where.core) : std::nullopt};
}

RowMaker::Cells RowMaker::cells_of(std::size_t index) const {
    const Selected& selected = selection_[index];
    const bool by_core = selected.row.percore && breakdown_.by == Aggregation::cpu;
    Cells cells;
    for (std::size_t match = 0; match < selected.matches.size(); ++match) {
        std::vector<Place> places = places_of(selected.matches[match], target_);
        if (breakdown_.by == Aggregation::thread) {
            places.clear();
            for (const int task : target_.tasks) places.push_back({.thread = task});
        }
        for (const Place& place : places) {
            const Cell cell{breakdown_.merge ? std::nullopt : std::optional(match),
                            coarsened(place, by_core ? Aggregation::core : breakdown_.by)};
            cells[cell].push_back({index, match, place.cpu, place.thread});
        }
    }
    if (!by_core || !breakdown_.percore_shows_cpus) return cells;

    Cells by_cpu;
    for (const auto& [cell, sources] : cells) {
        for (const Source& source : sources) by_cpu[{cell.match, {.cpu = source.cpu}}] = sources;
    }
    return by_cpu;
}

std::vector<std::size_t> RowMaker::parts_of(std::span<const Source> sources) const {
    std::vector<std::size_t> parts;
    for (const Source& source : sources) {
        for (auto [each, end] = parts_.equal_range(source); each != end; ++each)
            parts.push_back(each->second);
    }
    return parts;
}

/// Makes the rows of one reading.
class RowMaker::Filler {
public:
    Filler(const RowMaker& maker, std::span<const PartCount> counts, Duration elapsed)
        : maker_(maker), selection_(maker.selection_), counts_(counts), elapsed_(elapsed) {}

    Row row_of(const Recipe& recipe) {
        const auto& [index, cell, sources, parts, cpus] = recipe;
        const Selected& selected = selection_[index];
        Row row = total_of(selected, parts);
        row.place = cell.place;
        row.cpus = cpus;
        if (cell.match) {
            row.pmu = selected.matches[*cell.match].pmu;
            if (!selected.unmerged_labels.empty()) row.label = selected.unmerged_labels[*cell.match];
        }
        if (const auto comm = maker_.target_.comms.find(cell.place.thread.value_or(0));
            comm != maker_.target_.comms.end())
            row.comm = comm->second;
        row.percore = row.percore && maker_.breakdown_.by == Aggregation::cpu;
        if (row.tool) set_time(row, row.tool == ToolEvent::duration_time ? elapsed_ : Duration::zero());
        if (row.cgroup && row.outcome == Outcome::counted)
            row.rate = per_second(static_cast<double>(row.value), elapsed_);  // Its own time is no clock's.
        if (selected.metric) row.metric = inputs_of(recipe);
        return row;
    }

private:
    Row total_of(const Selected& selected, std::span<const std::size_t> parts) {
        if (!selected.wants_counters()) return selected.row;
        gathered_.clear();
        for (const std::size_t part : parts) gathered_.push_back(counts_[part]);
        return summed(selected.row, gathered_);
    }

    static std::size_t term_of(const Recipe& recipe, std::ptrdiff_t offset) {
        return static_cast<std::size_t>(static_cast<std::ptrdiff_t>(recipe.selected) + offset);
    }

    MetricInputs inputs_of(const Recipe& recipe) {
        const Selected& shows = selection_[recipe.selected];
        const ShownMetric& metric = shows.metric.value();
        MetricInputs inputs{metric.definition};
        const auto without_value = [&](std::string why) {
            inputs.samples = {{.missing = std::move(why)}};
            return inputs;
        };
        if (shows.matches.empty()) return without_value(shows.row.reason);
        for (const std::ptrdiff_t offset : metric.terms) {
            const Selected& term = selection_[term_of(recipe, offset)];
            inputs.user_only = inputs.user_only || term.user_only;
            if (term.row.outcome == Outcome::not_supported)
                return without_value(fmt::format("{} is not supported. {}", term.row.label, term.row.reason));
        }
        if (maker_.breakdown_.merge && !metric.incomplete.empty()) return without_value(metric.incomplete);

        if (metric.definition->combine == metrics::Combine::total) {
            inputs.samples = {total_for(recipe, inputs)};
            return inputs;
        }
        const auto add_sample = [&](const Source& source) {
            std::vector<std::vector<Source>> terms;
            for (const std::ptrdiff_t offset : metric.terms) {
                terms.push_back({source});
                terms.back().front().selected = term_of(recipe, offset);
            }
            inputs.samples.push_back(sample_of(terms, inputs));
        };
        for (const Source& source : recipe.sources) {
            if (!was_never_visited(source)) add_sample(source);
        }
        if (inputs.samples.empty()) add_sample(recipe.sources.front());
        return inputs;
    }

    /// A block that serves several rows' CPUs would be put down to one of them.
    bool is_divided_like_rows(const Selected& uncore) const {
        const Aggregation by = maker_.breakdown_.by;
        if (by == Aggregation::global || by == Aggregation::socket) return true;
        std::set<Place> reached;
        for (const auto& [cell, sources] :
             maker_.cells_[static_cast<std::size_t>(&uncore - selection_.data())])
            reached.insert(cell.place);
        std::set<Place> all;
        for (const auto& [cpu, place] : maker_.target_.topology)
            all.insert(maker_.coarsened({cpu, place.socket}, by));
        return !all.empty() && reached == all;
    }

    /// Each term is added up over all that the row is for.
    metrics::Sample total_for(const Recipe& recipe, MetricInputs& inputs) {
        const Selected& shows = selection_[recipe.selected];
        const Aggregation by = maker_.breakdown_.by;
        const std::string* const one_pmu =
            recipe.cell.match && shows.matches.size() > 1 ? &shows.matches[*recipe.cell.match].pmu : nullptr;
        std::vector<std::vector<Source>> terms;
        for (const std::ptrdiff_t offset : shows.metric.value().terms) {
            const std::size_t index = term_of(recipe, offset);
            const Selected& term = selection_[index];
            if (term.is_uncore() && !is_divided_like_rows(term))
                return {.missing =
                            fmt::format("{} cannot be divided so finely; use --per-socket.", term.row.label)};
            std::vector<Source>& sources = terms.emplace_back();
            for (std::size_t match = 0; match < term.matches.size(); ++match) {
                if (one_pmu != nullptr && term.matches[match].pmu != *one_pmu) continue;
                const Cell cell{recipe.cell.match ? std::optional(match) : std::nullopt, recipe.cell.place};
                if (const auto found = maker_.cells_[index].find(cell); found != maker_.cells_[index].end())
                    sources.insert(sources.end(), found->second.begin(), found->second.end());
                if (!cell.match) break;  // That cell has them all.
            }
            if (sources.empty())
                return {.missing = fmt::format("{} has no count for this row.", term.row.label)};
        }

        metrics::Sample sample = sample_of(terms, inputs);
        std::vector<proto::CpuPlace> cpus = inputs.definition->calculation->cpus();
        const std::vector<int>& counted = maker_.target_.cpus;
        std::erase_if(cpus, [&](const proto::CpuPlace& cpu) {
            if (!counted.empty() && inputs.pmus.empty() && !std::ranges::binary_search(counted, cpu.cpu))
                return true;
            return by == Aggregation::thread ||
                   maker_.coarsened({cpu.cpu, cpu.socket}, by) != recipe.cell.place;
        });
        sample.extent = metrics::extent_of(cpus);
        return sample;
    }

    // A task that never ran on one kind of CPU, or a cgroup on one CPU, has nothing to add there, and lacks
    // nothing.
    bool was_never_visited(const Source& source) const {
        bool confined = false;
        for (const std::size_t part : maker_.parts_of({&source, 1})) {
            const proto::Count& count = counts_[part].count;
            if (count.time_enabled != Duration::zero() || count.state == proto::State::error) return false;
            confined = confined || counts_[part].confined || counts_[part].of_cgroup;
        }
        return confined;
    }

    /// Also notes the terms' flags and uncore PMUs in `inputs`.
    metrics::Sample sample_of(const std::vector<std::vector<Source>>& terms, MetricInputs& inputs) {
        const metrics::Definition& definition = *inputs.definition;
        metrics::Sample sample;
        for (const std::vector<Source>& sources : terms) {
            const Selected& term = selection_[sources.front().selected];
            Row row = total_of(term, maker_.parts_of(sources));
            inputs.flags.merge(row.flags);
            std::set<std::size_t> pmus;
            for (const Source& source : sources) {
                if (pmus.insert(source.match).second && term.is_uncore())
                    inputs.pmus.insert(term.matches[source.match].pmu);
            }
            if (row.outcome != Outcome::counted && sample.missing.empty())
                sample.missing = fmt::format("{} was not counted. {}", row.label, row.reason);
            // A task's events are enabled only while it runs, and a rate is per second on the clock.
            if (sample.terms.empty())
                sample.duration =
                    sources.front().cpu && !row.cgroup ? row.enabled / std::ssize(sources) : elapsed_;
            add_term(sample, definition, row, pmus.size());
        }
        return sample;
    }

    const RowMaker& maker_;
    std::span<const Selected> selection_;
    std::span<const PartCount> counts_;
    Duration elapsed_;
    std::vector<PartCount> gathered_;
};

std::vector<Row> RowMaker::rows(std::span<const PartCount> counts, Duration elapsed) const {
    Filler filler(*this, counts, elapsed);
    std::vector<Row> rows;
    rows.reserve(recipes_.size());
    for (const Recipe& recipe : recipes_) rows.push_back(filler.row_of(recipe));
    return rows;
}

}  // namespace perfcore::cli
