#include "client/cli/export/exported_totals.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.hpp"
#include "client/cli/common/command.hpp"
#include "client/cli/counting/flags.hpp"

namespace perfcore::cli::exporter {
namespace {

double seconds_in(Duration time) { return std::chrono::duration<double>(time).count(); }

/// Without rotation a waiting event has no next turn to look forward to.
Duration longest_wait_on(const std::string& name, std::span<const proto::PmuStatus> pmus) {
    const auto pmu = std::ranges::find(pmus, name, &proto::PmuStatus::name);
    return pmu != pmus.end() && pmu->policy.mux != "off" ? std::chrono::minutes{1} : Duration::zero();
}

Labels labels_of(const Choice& choice, const Selected& selected, const proto::Match& match, std::size_t cpu) {
    const std::string& label = selected.row.label;
    return with(place_labels(match.pmu, metrics::socket_of(match, cpu)), "event",
                choice.names.contains(label) ? label : event_label(match.event));
}

Row sum_of(std::span<const std::size_t> inputs, std::span<const PartCount> all) {
    std::vector<PartCount> parts;
    parts.reserve(inputs.size());
    for (const std::size_t input : inputs) parts.push_back(all[input]);
    return summed({}, parts);
}

Naming naming_of(const ChosenMetric& metric) {
    return metric_naming(metric.name, metric.instance.definition->unit);
}

}  // namespace

void ExportedTotals::attach(const Feed& feed, const Choice& choice) {
    inputs_.clear();
    last_end_ = feed.started_at();
    for (const auto& source : feed.sources()) inputs_.push_back({source.match->pmu, source.match->scale});
    attach_events(feed, choice);
    gauges_.clear();
    for (const auto& metric : choice.metrics) attach_metric(feed, metric);
}

// An event that is chosen twice, or is also a metric's term, is exported as it was first chosen.
void ExportedTotals::attach_events(const Feed& feed, const Choice& choice) {
    for (auto& [labels, series] : series_) {
        series.event.clear();
        series.inputs.clear();
        series.state = State::unavailable;
    }

    const auto& selection = feed.counters().selection();
    for (std::size_t index = 0; index < selection.size(); ++index) {
        const Selected& selected = selection[index];
        if (!selected.wants_counters())
            news_.push_back(
                fmt::format("{} is unavailable. {}", quote(selected.row.label), selected.row.reason));
        if (selected.matches.empty()) series_.try_emplace({{"event", selected.row.label}});
        for (const auto& match : selected.matches) {
            for (std::size_t cpu = 0; cpu < match.cpus.size(); ++cpu) {
                const Labels labels = labels_of(choice, selected, match, cpu);
                Series& series = series_[labels];
                if (!series.event.empty() && series.event != match.event) {
                    throw UsageError("{} and {} would both be exported as {}. Give each its own name=.",
                                     quote(series.event), quote(match.event), quote(labels.at("event")));
                }
                if (!series.event.empty() || !selected.wants_counters()) continue;
                series.event = match.event;
                series.naming = event_naming(match.unit);
                series.selected = index;
                series.state = State::waiting;
            }
        }
    }

    for (std::size_t input = 0; input < inputs_.size(); ++input) {
        const auto& [selected, match, cpu, event] = feed.sources()[input];
        const auto position =
            static_cast<std::size_t>(std::ranges::find(match->cpus, cpu) - match->cpus.begin());
        Series& series = series_.at(labels_of(choice, selection[selected], *match, position));
        if (series.selected == selected) series.inputs.push_back(input);
    }
}

void ExportedTotals::attach_metric(const Feed& feed, const ChosenMetric& metric) {
    for (const Gauge& other : gauges_) {
        if (other.metric.name == metric.name || naming_of(other.metric).name != naming_of(metric).name)
            continue;
        throw UsageError("The metrics {} and {} would both be exported as {}. Rename one.",
                         quote(other.metric.name), quote(metric.name), naming_of(metric).name);
    }

    const metrics::Instance& instance = metric.instance;
    Gauge& gauge = gauges_.emplace_back(Gauge{metric});
    std::string unavailable = instance.unavailable;
    for (std::size_t term = 0; term < instance.events.size(); ++term) {
        const Selected& selected = feed.counters().selection()[metric.first_term + term];
        if (!selected.wants_counters()) unavailable = selected.row.reason;
    }
    if (!unavailable.empty()) return settle(gauge, {.reason = unavailable});

    const bool is_total = instance.definition->combine == metrics::Combine::total;
    std::map<int, std::vector<std::vector<std::size_t>>> groups;
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
        const Feed::Source& source = feed.sources()[input];
        const std::size_t term = source.selected - metric.first_term;
        if (source.selected < metric.first_term || term >= instance.events.size()) continue;
        if (!is_total && std::ranges::count(instance.cpus, source.cpu) == 0) continue;
        groups.try_emplace(is_total ? 0 : source.cpu, instance.events.size())
            .first->second[term]
            .push_back(input);
    }
    for (auto& [cpu, group] : groups) gauge.groups.push_back(std::move(group));
}

void ExportedTotals::add(const proto::Reading& reading, std::span<const proto::PmuStatus> pmus) {
    last_length_ = reading.timestamp - std::exchange(last_end_, reading.timestamp);
    std::vector<PartCount> all;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
        auto& [pmu, scale, estimator] = inputs_[i];
        const Duration longest_wait = longest_wait_on(pmu, pmus);
        all.push_back({.count = over_its_interval(reading.counts[i]),
                       .scale = scale,
                       .estimate = cgroup_.empty()
                                       ? estimator.next(reading.counts[i], longest_wait)
                                       : estimator.next_of_cgroup(reading.counts[i], longest_wait)});
    }
    for (auto& [labels, series] : series_) {
        if (!series.inputs.empty()) add(series, all);
    }
    for (Gauge& gauge : gauges_) {
        if (!gauge.groups.empty()) settle(gauge, add(gauge, reading.timestamp, all));
    }
}

// A sum that lacked a CPU would pass for the whole, so an interval is added for all of them or for none.
void ExportedTotals::add(Series& series, std::span<const PartCount> all) {
    const Row sum = sum_of(series.inputs, all);

    const auto cpus = static_cast<double>(series.inputs.size());
    series.enabled_seconds += seconds_in(sum.enabled) / cpus;
    series.running_seconds += seconds_in(sum.running) / cpus;
    for (const auto& flag : sum.flags) ++series.flagged[flag];
    if (sum.lacking) {
        series.state = sum.lacking->state == proto::State::error ? State::error : State::waiting;
        if (!std::exchange(series.reported, true))
            news_.push_back(fmt::format("{} is not counted. {}", quote(series.event), sum.lacking->reason));
        return;
    }
    series.state = State::counting;
    series.total += static_cast<double>(sum.value) * series.naming.factor;
    series.covered_seconds += cgroup_.empty() ? seconds_in(sum.enabled) / cpus : seconds_in(last_length_);
    if (std::exchange(series.reported, false))
        news_.push_back(fmt::format("{} is counted now.", quote(series.event)));
}

metrics::Result ExportedTotals::add(Gauge& gauge, Duration end, std::span<const PartCount> all) const {
    const metrics::Instance& instance = gauge.metric.instance;
    Gauge::Interval interval{.end = end};
    for (const auto& group : gauge.groups) {
        metrics::Sample& sample = interval.samples.emplace_back();
        for (const std::vector<std::size_t>& inputs : group) {
            const Row term = sum_of(inputs, all);
            if (term.lacking) {
                gauge.recent.clear();
                return {.reason = "Its events are not counted."};
            }
            if (sample.terms.empty())
                sample.duration = cgroup_.empty() ? term.enabled / std::ssize(inputs) : last_length_;
            add_term(sample, *instance.definition, term, instance.events[sample.terms.size()].size());
            for (const std::size_t input : inputs)
                interval.doubtful = interval.doubtful || may_have_lost_counts(all[input].count);
        }
    }

    std::erase_if(gauge.recent, [&](const auto& old) { return old.end <= interval.end - window_; });
    std::vector<metrics::Sample> sums = interval.samples;
    for (const auto& earlier : gauge.recent) {
        for (std::size_t i = 0; i < sums.size(); ++i) {
            sums[i].duration += earlier.samples[i].duration;
            for (std::size_t term = 0; term < sums[i].terms.size(); ++term) {
                sums[i].terms[term] += earlier.samples[i].terms[term];
                metrics::add_margin(sums[i].margins[term], earlier.samples[i].margins[term]);
            }
        }
    }
    gauge.recent.push_back(std::move(interval));
    if (std::ranges::count(sums, Duration::zero(), &metrics::Sample::duration) != 0)
        return {.reason = "Its events could not be read in this time."};
    // A CPU on which the cgroup did not run has nothing to add, and a formula may divide by its zeros.
    const auto is_blank = [](const metrics::Sample& sum) {
        return std::ranges::count(sum.terms, 0.0) == std::ssize(sum.terms);
    };
    if (!cgroup_.empty() && !std::ranges::all_of(sums, is_blank)) std::erase_if(sums, is_blank);
    return metrics::evaluate(*instance.definition, sums);
}

void ExportedTotals::settle(Gauge& gauge, metrics::Result result) {
    const auto& pmu = gauge.metric.instance.pmu;
    if (!result.value && result.reason != gauge.result.reason) {
        news_.push_back(fmt::format("{} is unavailable{}. {}", gauge.metric.name,
                                    pmu.empty() ? "" : " on " + pmu, result.reason));
    }
    gauge.result = std::move(result);
}

void ExportedTotals::write(Page& page) const {
    for (const auto& [labels, series] : series_) write(page, with(labels, "cgroup", cgroup_), series);
    for (const Gauge& gauge : gauges_) write(page, gauge);
}

void ExportedTotals::write(Page& page, const Labels& labels, const Series& series) {
    constexpr std::array states{"counting", "waiting", "error", "unavailable"};
    for (std::size_t state = 0; state < states.size(); ++state) {
        page.gauge("perfcore_event_state",
                   "1 for the state that an event is in. It has a total while counting.",
                   with(labels, "state", states[state]), series.state == static_cast<State>(state) ? 1 : 0);
    }
    if (series.state == State::unavailable) return;

    page.counter("perfcore_event_enabled_seconds_total", "Time that an event has wanted a counter.", labels,
                 series.enabled_seconds);
    page.counter("perfcore_event_running_seconds_total", "Time that an event has had a counter.", labels,
                 series.running_seconds);
    for (const auto& [flag, readings] : series.flagged) {
        page.counter("perfcore_event_flagged_readings_total", "Readings that the daemon flagged as in doubt.",
                     with(labels, "flag", flag), readings);
    }
    if (series.state != State::counting) return;

    page.counter(series.naming.name, "An event's count, estimated interval by interval if it is multiplexed.",
                 labels, series.total);
    page.counter("perfcore_event_covered_seconds_total", "Time that an event's total stands for.", labels,
                 series.covered_seconds);
}

void ExportedTotals::write(Page& page, const Gauge& gauge) const {
    const metrics::Instance& instance = gauge.metric.instance;
    const metrics::Definition& definition = *instance.definition;
    const Labels place = with(place_labels(instance.pmu, instance.socket), "cgroup", cgroup_);
    const Labels named = with(place, "metric", gauge.metric.name);
    page.gauge("perfcore_formula_available", "1 if a metric has a value.", named, gauge.result.value ? 1 : 0);
    if (!gauge.result.value) return;

    page.gauge("perfcore_formula_unconfirmed", "1 if a metric's formula is marked as unconfirmed.", named,
               definition.unconfirmed.empty() ? 0 : 1);
    page.gauge("perfcore_formula_doubtful",
               "1 if a reading in a metric's window was flagged late_poll or gap.", named,
               std::ranges::any_of(gauge.recent, &Gauge::Interval::doubtful) ? 1 : 0);
    const Naming naming = naming_of(gauge.metric);
    if (gauge.result.margin > 0)
        page.gauge("perfcore_formula_margin", "The margin of a metric whose events are multiplexed.", named,
                   *gauge.result.margin * naming.factor);
    // Each kind of PMU has its own description, and a family has one for all.
    page.gauge(naming.name, fmt::format("The metric {}; see 'perfcore list metrics'.", gauge.metric.name),
               place, *gauge.result.value * naming.factor);
}

}  // namespace perfcore::cli::exporter
