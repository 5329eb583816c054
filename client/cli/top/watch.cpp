#include "client/cli/top/watch.hpp"

#include <algorithm>

#include "client/cli/counting/metric_terms.hpp"
#include "proto/events/resolver.hpp"

namespace perfcore::cli::top {
namespace {

/// About the longest that a default event keeps another client waiting. Asking costs no register access.
constexpr Duration courtesy_check = std::chrono::milliseconds{100};
constexpr std::size_t longest_history = 500;

void remember(std::deque<std::optional<double>>& history, std::optional<double> value) {
    history.push_back(value);
    if (history.size() > longest_history) history.pop_front();
}

/// Where a metric has several definitions, each is told by its PMU.
std::string title_of(const Selected& shows, std::span<const Selected> selection) {
    const std::string& name = shows.metric.value().definition->name;
    const auto has_name = [&](const Selected& each) {
        return each.metric && each.metric->definition->name == name;
    };
    if (std::ranges::count_if(selection, has_name) == 1) return name;
    return fmt::format("{} [{}]", name,
                       shows.matches.empty() ? shows.row.pmu : events::family_of(shows.matches.front().pmu));
}

struct Choice {
    std::vector<Selected> of_machine;
    std::vector<Selected> of_cgroups;
};

/// With cgroups, those get all that can tell them apart.
Choice choose(client::Client& client, const TopOptions& options) {
    const bool by_cgroup = options.cgroups.pattern.has_value();
    const auto is_machines = [&](const Selected& each) {
        return !by_cgroup || each.is_uncore() || !each.wants_counters();
    };
    Choice choice;
    for (Selected& each : select_events(client, options.event_lists))
        (is_machines(each) ? choice.of_machine : choice.of_cgroups).push_back(std::move(each));
    if (options.metric_lists.empty()) {
        if (options.event_lists.empty()) choice.of_cgroups = select_software_events(client);
        return choice;
    }

    const metrics::Facts facts = metrics::facts_of(client);
    std::vector<metrics::Metric> of_machine;
    std::vector<metrics::Metric> of_cgroups;
    for (auto& metric : blaming_usage(
             [&] { return metrics::Catalog(options.metric_files).select(options.metric_lists, facts); })) {
        std::vector<Selected> terms;
        if (by_cgroup) append_metrics(terms, client, {metric}, facts);
        (!by_cgroup || std::ranges::any_of(terms, is_machines) ? of_machine : of_cgroups)
            .push_back(std::move(metric));
    }
    append_metrics(choice.of_machine, client, of_machine, facts);
    append_metrics(choice.of_cgroups, client, of_cgroups, facts);
    return choice;
}

bool has_column(const Row& row, bool shows_metric) { return shows_metric || !row.is_term; }

}  // namespace

Watch::Watch(const std::string& socket, const TopOptions& options) : view_{.interval = options.interval} {
    client::Client client(socket, Feed::patience);
    const bool chosen =
        !options.event_lists.empty() || !options.metric_lists.empty() || options.cgroups.pattern;
    Defaults wanted;
    if (chosen) {
        auto [of_machine, of_cgroups] = choose(client, options);
        if (options.cgroups.pattern) follow_cgroups(socket, options, std::move(of_cgroups));
        wanted.selection = std::move(of_machine);
    } else {
        wanted = select_modestly(client, metrics::Catalog(options.metric_files));
    }
    feed_.emplace(std::move(client), std::move(wanted.selection), options.interval);

    const std::vector<Selected>& selection = feed_->counters().selection();
    for (const Selected& selected : selection) {
        if (selected.metric) {
            const metrics::Definition& definition = *selected.metric->definition;
            view_.metrics.push_back({.name = title_of(selected, selection),
                                     .unit = definition.unit,
                                     .event = view_.events.size(),
                                     .result = {.reason = selected.row.reason},
                                     .unconfirmed = !definition.unconfirmed.empty()});
        }
        view_.events.push_back({selected.row});
    }
    view_.notes = feed_->counters().notes();
    if (!wanted.refusal.empty()) view_.notes.push_back(wanted.refusal);
    if (chosen) {
        feed_->enable_all();
        return;
    }

    std::map<std::string, std::vector<std::string>> events;
    for (const Selected& selected : selection) {
        for (const auto& match : selected.matches) events[match.pmu].push_back(match.event);
    }
    for (auto& [pmu, names] : events) courtesies_.emplace(pmu, Courtesy(std::move(names)));
}

void Watch::follow_cgroups(const std::string& socket, const TopOptions& options,
                           std::vector<Selected> selection) {
    if (selection.empty()) throw UsageError("None of those events can tell one cgroup from another.");
    for (const Selected& selected : selection) {
        if (has_column(selected.row, selected.metric.has_value()))
            view_.cgroup_events.push_back(selected.metric ? title_of(selected, selection)
                                                          : selected.row.label);
    }
    const auto read = [this](const std::string& path, Feed& feed, const proto::Reading& reading) {
        CgroupView& cgroup = view_.cgroups[path];
        cgroup.rows = feed.counters().rows(
            reading.counts, reading.timestamp - std::exchange(cgroup.until, reading.timestamp));
        std::erase_if(cgroup.rows, [](const Row& row) { return !has_column(row, row.metric.has_value()); });
    };
    cgroups_.emplace(
        socket, options.cgroups, std::move(selection), options.interval,
        CgroupFeeds::Listener{
            .began = [this](const std::string& path,
                            const Feed& feed) { view_.cgroups[path] = {.until = feed.started_at()}; },
            .read = read,
            .ended = [this](const std::string& path) { view_.cgroups.erase(path); }});
}

Time Watch::update(Time now) {
    if (now >= next_status_) {
        auto pmus = feed_->client().status();
        for (const auto& pmu : pmus) give_way(pmu, now);
        if (!courtesies_.empty()) mark_yielded();
        if (now - shown_at_ >= view_.interval || shown_at_ == Time{}) {
            show(std::move(pmus), now);
            outdated_ = feed_->cpus_have_changed() || (cgroups_ && cgroups_->cpus_have_changed());
        }
        if (cgroups_) {
            cgroups_->update(feed_->client());
            view_.cgroups_left_out = cgroups_->left_out() == 0
                                         ? ""
                                         : fmt::format("{} cgroups are left out. {}", cgroups_->left_out(),
                                                       cgroups_->why_left_out());
        }
        // On a large machine the status is long, and must not take more than a tenth of the time.
        const Duration took = Time::clock::now() - now;
        next_status_ =
            now + std::max<Duration>(courtesies_.empty() ? view_.interval : courtesy_check, 10 * took);
    }
    while (const auto reading = feed_->next_reading()) show(*reading);
    return next_status_;
}

void Watch::give_way(const proto::PmuStatus& pmu, Time now) {
    const auto found = courtesies_.find(pmu.name);
    if (found == courtesies_.end()) return;
    Courtesy& courtesy = found->second;
    const bool was_counting = courtesy.counting();
    courtesy.update(pmu, now);

    client::Events events;
    for (const auto& source : feed_->sources()) {
        if (source.match->pmu == pmu.name) events.emplace_back(*source.event);
    }
    if (courtesy.counting() && !was_counting) feed_->client().enable(events);
    if (!courtesy.counting() && was_counting) feed_->client().disable(events);
}

void Watch::mark_yielded() {
    const auto has_yielded = [&](const proto::Match& match) { return !courtesies_.at(match.pmu).counting(); };
    for (std::size_t i = 0; i < view_.events.size(); ++i)
        view_.events[i].yielded = std::ranges::any_of(feed_->counters().selection()[i].matches, has_yielded);
    for (MetricView& metric : view_.metrics) metric.yielded = view_.events[metric.event].yielded;
}

void Watch::show(std::vector<proto::PmuStatus> pmus, Time now) {
    const auto earlier = std::exchange(view_.pmus, {});
    for (auto& status : pmus) {
        PmuView& pmu = view_.pmus.emplace_back(PmuView{std::move(status)});
        const auto before =
            std::ranges::find(earlier, pmu.status.name, [](const PmuView& each) { return each.status.name; });
        if (before == earlier.end()) continue;
        const auto writes = static_cast<double>(pmu.status.stats.writes - before->status.stats.writes);
        pmu.writes_per_second = per_second(writes, now - shown_at_);
    }
    shown_at_ = now;
}

void Watch::show(const proto::Reading& reading) {
    const auto rows = feed_->counters().rows(reading.counts, view_.interval);
    for (std::size_t i = 0; i < view_.events.size(); ++i) {
        EventView& event = view_.events[i];
        event.row = rows.at(i);
        remember(event.rates, event.row.outcome == Outcome::counted ? event.row.rate : std::nullopt);
    }
    for (MetricView& metric : view_.metrics) {
        const MetricInputs& inputs = rows.at(metric.event).metric.value();
        metric.result = inputs.result();
        metric.flags = inputs.flags;
        remember(metric.values, metric.result.value);
    }
}

}  // namespace perfcore::cli::top
