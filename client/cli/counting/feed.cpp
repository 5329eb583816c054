#include "client/cli/counting/feed.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "client/cli/counting/flags.hpp"

namespace perfcore::cli {

Feed::Feed(client::Client client, std::vector<Selected> selection, Duration interval)
    : counters_(std::move(client), std::move(selection), Target{}) {
    client::Events events;
    for (const auto& [part, event] : counters_.parts()) {
        const auto& matches = counters_.selection()[part.selected].matches;
        const auto match = std::ranges::find(matches, part.request.event, &proto::Match::event);
        ensure(match != matches.end(), "an open event is one of its selection's matches");
        sources_.push_back({part.selected, &*match, part.request.cpu.value(), &event});
        events.emplace_back(event);
    }
    if (events.empty()) return;
    started_at_ = counters_.client().read({events.front()}).timestamp;
    subscription_ = counters_.client().subscribe(events, interval);
}

// An uncore event moves to another CPU by itself.
bool Feed::cpus_have_changed() {
    std::set<std::string_view> asked;
    return std::ranges::any_of(sources_, [&](const Source& source) {
        const proto::Match& match = *source.match;
        return !match.uncore && asked.insert(match.pmu).second &&
               client().resolve(match.event).at(0).cpus != match.cpus;
    });
}

std::optional<proto::Reading> Feed::next_reading() {
    while (auto notification = client().next_notification(std::chrono::milliseconds::zero())) {
        auto* reading = std::get_if<proto::Reading>(&*notification);
        if (reading == nullptr) continue;
        const auto belongs = [](const proto::Count& count, const Source& source) {
            return count.handle == source.event->handle() && count.interval;
        };
        if (!std::ranges::equal(reading->counts, sources_, belongs))
            throw client::Error(EPROTO, "perfcored left events out of a reading. Check its log.");
        clear_flags(*reading);
        return std::move(*reading);
    }
    return std::nullopt;
}

// `late_poll` and `gap` last until a reset, which leaves the intervals alone.
void Feed::clear_flags(const proto::Reading& reading) {
    client::Events flagged;
    for (std::size_t i = 0; i < sources_.size(); ++i) {
        if (may_have_lost_counts(reading.counts[i])) flagged.emplace_back(*sources_[i].event);
    }
    client().reset(flagged);
}

void Feed::revive(const proto::Reading& reading) {
    if (revived_at_ && reading.timestamp - *revived_at_ < std::chrono::seconds{10}) return;
    client::Events failed;
    for (std::size_t i = 0; i < reading.counts.size(); ++i) {
        if (reading.counts[i].state == proto::State::error) failed.emplace_back(*sources_[i].event);
    }
    if (failed.empty()) return;
    revived_at_ = reading.timestamp;
    try {
        client().enable(failed);
    } catch (const client::Error& error) {
        // An event that lost its grant has to be opened again. After other refusals it stays in error.
        if (is_outage(error) || error.code() == EACCES) throw;
    }
}

bool is_outage(const client::Error& error) {
    const int code = error.code();
    return code == ENOENT || code == ECONNREFUSED || code == ECONNRESET || code == ETIMEDOUT;
}

}  // namespace perfcore::cli
