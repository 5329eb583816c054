#include "client/cli/top/defaults.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

namespace perfcore::cli::top {
namespace {

constexpr std::size_t most_per_uncore = 2;

/// A block's own clock says nothing about its load.
std::vector<std::string> telling_events(const proto::Pmu& pmu) {
    std::vector<std::string> events;
    for (const auto& event : pmu.events) {
        const bool is_clock = event.name.ends_with("cycles") || event.name.find("clock") != std::string::npos;
        if (!is_clock && event.encoding.find('?') == std::string::npos && events.size() < most_per_uncore)
            events.push_back(fmt::format("{}/{}/", pmu.name, event.name));
    }
    return events;
}

}  // namespace

Defaults select_modest_events(client::Client& client) {
    Defaults defaults;
    std::map<std::string, int> allowance;
    const auto is_allowed = [&](const proto::Match& match) {
        const auto left = allowance.find(match.pmu);
        return left == allowance.end() || left->second-- > 0;
    };
    const auto consider = [&](const std::string& event, bool uncore) {
        try {
            for (Selected& selected : select_events(client, {event})) {
                if (!selected.wants_counters() || selected.matches.front().uncore != uncore) continue;
                if (!std::ranges::all_of(selected.matches, is_allowed)) continue;
                // A trial, which touches no counter.
                client.open({.event = selected.matches.front().event, .disabled = true}).close();
                defaults.selection.push_back(std::move(selected));
            }
        } catch (const client::Error& error) {
            // A lost connection fails the next call too, and is reported then.
            if (defaults.refusal.empty() && error.code() == EACCES) defaults.refusal = error.what();
        }
    };

    const auto pmus = client.list();
    for (const auto& pmu : pmus) {
        if (pmu.counters) allowance[pmu.name] = static_cast<int>(*pmu.counters / 2);
    }
    for (const char* event : {"cpu-clock", "context-switches", "page-faults", "cycles", "instructions"})
        consider(event, false);
    for (const auto& pmu : pmus) {
        if (!pmu.uncore || (pmu.driver == "host" && !pmu.counters)) continue;
        for (const auto& event : telling_events(pmu)) consider(event, true);
    }
    return defaults;
}

std::vector<Selected> select_software_events(client::Client& client) {
    auto selection = select_events(client, {"cpu-clock,context-switches,page-faults"});
    std::erase_if(selection, [](const Selected& each) { return !each.wants_counters(); });
    return selection;
}

void Courtesy::update(const proto::PmuStatus& pmu, Time now) {
    const bool room = has_room(pmu);
    if (!room) crowded_at_ = now;
    counting_ = room && (!crowded_at_ || now - *crowded_at_ >= pause);
}

// Our own events may wait for the write limit. Nobody else's may wait at all, whatever for, and another
// user's show only in `waiting_groups`.
bool Courtesy::has_room(const proto::PmuStatus& pmu) const {
    if (!pmu.policy.counters) return true;
    const auto is_ours = [&](const proto::EventStatus& waiting) {
        return counting_ && waiting.sharers == 1 && std::ranges::count(events_, waiting.event) != 0;
    };
    return std::ranges::all_of(pmu.instances, [&](const proto::InstanceStatus& instance) {
        const std::size_t wanted =
            instance.running.size() + instance.waiting.size() + (counting_ ? 0 : events_.size());
        return wanted <= *pmu.policy.counters && instance.waiting_groups <= instance.waiting.size() &&
               std::ranges::all_of(instance.waiting, is_ours);
    });
}

}  // namespace perfcore::cli::top
