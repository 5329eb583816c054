#include "client/cli/export/cgroup_totals.hpp"

#include <algorithm>

namespace perfcore::cli::exporter {

void CgroupTotals::connect(const std::string& socket, Choice choice) {
    disconnect();
    choice_ = std::move(choice);
    if (choice_.selection.empty()) return tell("None of the events can tell one cgroup from another.");
    feeds_.emplace(
        socket, options_, choice_.selection, interval_,
        CgroupFeeds::Listener{
            .began = [this](const std::string& path, const Feed& feed) { begin(path, feed); },
            .read =
                [this](const std::string& path, Feed& feed, const proto::Reading& reading) {
                    entries_.at(path).totals.add(reading, pmus_);
                    feed.revive(reading);
                },
            .ended = [this](const std::string& path) { entries_.at(path).ended_at = Time::clock::now(); }});
}

void CgroupTotals::disconnect() {
    feeds_.reset();
    for (auto& [path, entry] : entries_) entry.ended_at = entry.ended_at.value_or(Time::clock::now());
}

void CgroupTotals::begin(const std::string& path, const Feed& feed) {
    if (!entries_.contains(path) && entries_.size() >= options_.most) {
        entries_.erase(std::ranges::min_element(
            entries_, {}, [](const auto& each) { return each.second.ended_at.value_or(Time::max()); }));
    }
    Entry& entry = entries_.try_emplace(path, Entry{ExportedTotals(window_, path)}).first->second;
    entry.ended_at.reset();
    entry.totals.attach(feed, choice_);
    for (const std::string& note : feed.counters().notes()) tell(note);
}

void CgroupTotals::update(client::Client& client, std::span<const proto::PmuStatus> pmus) {
    if (!feeds_) return;
    pmus_ = pmus;
    feeds_->update(client);
    std::erase_if(entries_, [expired = Time::clock::now() - window_](const auto& each) {
        return each.second.ended_at.value_or(Time::max()) < expired;
    });
    if (feeds_->followed() + feeds_->left_out() == 0) tell("No cgroup that you may count matches just now.");
    if (feeds_->left_out() > 0) tell("Some cgroups are left out. " + feeds_->why_left_out());
    for (auto& [path, entry] : entries_) {
        for (const std::string& sentence : entry.totals.take_news()) tell("In a cgroup: " + sentence);
    }
}

void CgroupTotals::tell(const std::string& sentence) {
    constexpr std::size_t most_sentences = 1000;
    if (told_.size() < most_sentences && told_.insert(sentence).second) news_.push_back(sentence);
}

void CgroupTotals::write(Page& page) const {
    if (!feeds_) return;
    const char* const help = "Cgroups that match the pattern, by whether they are counted.";
    page.gauge("perfcore_cgroups", help, {{"state", "followed"}}, static_cast<double>(feeds_->followed()));
    page.gauge("perfcore_cgroups", help, {{"state", "left_out"}}, static_cast<double>(feeds_->left_out()));
    for (const auto& [path, entry] : entries_) entry.totals.write(page);
}

}  // namespace perfcore::cli::exporter
