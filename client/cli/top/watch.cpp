#include "client/cli/top/watch.hpp"

#include <algorithm>

namespace perfcore::cli::top {
namespace {

/// About the longest that a default event keeps another client waiting. Asking costs no register access.
constexpr Duration courtesy_check = std::chrono::milliseconds{100};
constexpr std::size_t longest_history = 500;

}  // namespace

Watch::Watch(const std::string& socket, const TopOptions& options) : view_{.interval = options.interval} {
    client::Client client(socket, Feed::patience);
    const bool by_cgroup = options.cgroups.pattern.has_value();
    const bool chosen = !options.event_lists.empty() || by_cgroup;
    auto [selection, refusal] =
        chosen ? Defaults{select_events(client, options.event_lists)} : select_modest_events(client);
    if (by_cgroup) {
        if (selection.empty()) selection = select_software_events(client);
        const auto is_machines = [](const Selected& each) {
            return each.is_uncore() || !each.wants_counters();
        };
        const auto of_cgroups = std::ranges::stable_partition(selection, is_machines);
        follow_cgroups(socket, options, {of_cgroups.begin(), of_cgroups.end()});
        selection.erase(of_cgroups.begin(), of_cgroups.end());
    }
    feed_.emplace(std::move(client), std::move(selection), options.interval);

    for (const Selected& selected : feed_->counters().selection()) view_.events.push_back({selected.row});
    view_.notes = feed_->counters().notes();
    if (!refusal.empty()) view_.notes.push_back(refusal);
    if (chosen) {
        feed_->enable_all();
        return;
    }

    std::map<std::string, std::vector<std::string>> events;
    for (const Selected& selected : feed_->counters().selection()) {
        for (const auto& match : selected.matches) events[match.pmu].push_back(match.event);
    }
    for (auto& [pmu, names] : events) courtesies_.emplace(pmu, Courtesy(std::move(names)));
}

void Watch::follow_cgroups(const std::string& socket, const TopOptions& options,
                           std::vector<Selected> selection) {
    if (selection.empty()) throw UsageError("None of those events can tell one cgroup from another.");
    for (const Selected& selected : selection) view_.cgroup_events.push_back(selected.row.label);
    const auto read = [this](const std::string& path, Feed& feed, const proto::Reading& reading) {
        CgroupView& cgroup = view_.cgroups[path];
        cgroup.rows = feed.counters().rows(
            reading.counts, reading.timestamp - std::exchange(cgroup.until, reading.timestamp));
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
        if (source.match->pmu != pmu.name) continue;
        events.emplace_back(*source.event);
        view_.events[source.selected].yielded = !courtesy.counting();
    }
    if (courtesy.counting() && !was_counting) feed_->client().enable(events);
    if (!courtesy.counting() && was_counting) feed_->client().disable(events);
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
        event.rates.push_back(event.row.outcome == Outcome::counted ? event.row.rate : std::nullopt);
        if (event.rates.size() > longest_history) event.rates.pop_front();
    }
}

}  // namespace perfcore::cli::top
