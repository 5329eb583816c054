#include "client/cli/counting/topdown.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.hpp"

namespace perfcore::cli {
namespace {

bool is_slots(const proto::Match& match) {
    const std::string event = lower_case(match.event);
    return event.starts_with(match.pmu + "/slots/") || event.starts_with(match.pmu + "/topdown.slots/");
}

// Older CPUs and the Atoms have events of such names that need no leader.
bool has_slots(client::Client& client, const std::string& pmu) {
    try {
        return !client.resolve(pmu + "/slots/").empty();
    } catch (const client::Error& error) {
        if (error.code() != ENOENT) throw;
        return false;
    }
}

}  // namespace

void gather_topdown_events(std::vector<Selected>& selection, client::Client& client) {
    std::set<std::string> pmus;
    for (const Selected& selected : selection) {
        for (const proto::Match& match : selected.matches) {
            if (is_topdown(match)) pmus.insert(match.pmu);
        }
    }
    std::erase_if(pmus, [&](const std::string& pmu) { return !has_slots(client, pmu); });

    std::map<std::tuple<std::string, std::optional<std::string>, std::vector<std::string>>, std::size_t>
        groups;
    for (Selected& selected : selection) {
        for (const proto::Match& match : selected.matches) {
            if (!pmus.contains(match.pmu) || !(is_topdown(match) || is_slots(match))) continue;
            selected.topdown_pmu = match.pmu;
            selected.is_slots = is_slots(match);
            if (selected.group) continue;
            const std::tuple key(slots_for(match), selected.row.cgroup, selected.exclude);
            selected.group = groups.try_emplace(key, unused_group(selection)).first->second;
            selected.weak = true;  // Nobody asked for them to stand or fall together.
        }
    }
}

std::string slots_for(const proto::Match& match) {
    return match.pmu + "/slots/" + events::parse_event(match.event).modifiers.letters();
}

}  // namespace perfcore::cli
