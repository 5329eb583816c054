#include "client/cli/counting/coverage.hpp"

#include <algorithm>

#include "client/metrics/binding.hpp"

namespace perfcore::cli {
namespace {

std::vector<client::Event> open_clocks(client::Client& client, const proto::OpenRequest& leader,
                                       const std::vector<int>& cpus) {
    std::vector<proto::OpenRequest> requests;
    for (const int cpu : cpus) {
        requests.push_back({.event = "dummy:u",
                            .cpu = cpu,
                            .pid = leader.pid,
                            .disabled = true,
                            .inherit = leader.inherit,
                            .enable_on_exec = leader.enable_on_exec});
    }
    std::vector<client::Event> clocks;
    for (auto& outcome : client.open_all(requests)) {
        if (auto* clock = std::get_if<client::Event>(&outcome)) clocks.push_back(std::move(*clock));
    }
    if (clocks.size() < cpus.size()) clocks.clear();
    return clocks;
}

}  // namespace

Coverage::Coverage(client::Client& client, std::span<const Selected> selection,
                   std::span<const OpenPart> parts) {
    const auto match_of = [&](const Part& part) -> const proto::Match& {
        return selection[part.selected].matches[part.match];
    };
    const auto may_be_confined = [&](const OpenPart& open) {
        return open.part.request.pid && !metrics::is_software(match_of(open.part));
    };
    if (std::ranges::none_of(parts, may_be_confined)) return;
    const std::size_t all_cpus = client.resolve("dummy").at(0).cpus.size();

    std::map<proto::Handle, std::vector<std::size_t>> groups;
    for (std::size_t i = 0; i < parts.size(); ++i)
        groups[parts[i].part.request.leader.value_or(parts[i].event.handle())].push_back(i);

    std::map<std::pair<std::size_t, int>, std::vector<std::size_t>> sharing;
    std::map<std::string, proto::Policy> policies;
    for (const auto& [leader, members] : groups) {
        // A group runs only where its hardware members can.
        const auto confining = std::ranges::find_if(
            members, [&](std::size_t i) { return match_of(parts[i].part).cpus.size() < all_cpus; });
        if (confining == members.end()) continue;
        if (policies.empty()) {
            for (const proto::PmuStatus& each : client.status()) policies[each.name] = each.policy;
        }
        const proto::Match& pmu = match_of(parts[*confining].part);
        const proto::OpenRequest& request = parts[members.front()].part.request;

        for (const std::size_t i : members) {
            const std::size_t selected = parts[i].part.selected;
            std::size_t cpus = 0;
            for (const proto::Match& match : selection[selected].matches) cpus += match.cpus.size();
            if (selection[selected].matches.size() > 1 && cpus == all_cpus) {
                sharing[{selected, *request.pid}].push_back(i);
                if (policies[pmu.pmu].mux == "off") unrotated_.insert(i);
                continue;
            }
            const auto [entry, is_new] = measured_.try_emplace({pmu.pmu, *request.pid});
            // A clock that had to take turns would itself miss time.
            const proto::Policy& for_clocks = policies["software"];
            if (is_new && !for_clocks.counters && for_clocks.write_limit.empty())
                entry->second.clocks = open_clocks(client, request, pmu.cpus);
            entry->second.parts.push_back(i);
        }
    }
    for (auto& [key, indices] : sharing) sharing_.push_back(std::move(indices));
}

client::Events Coverage::clocks() const {
    client::Events all;
    for (const auto& [key, measured] : measured_)
        all.insert(all.end(), measured.clocks.begin(), measured.clocks.end());
    return all;
}

void Coverage::narrow(std::span<PartCount> counts,
                      const std::function<proto::Count(const client::Event&)>& count_of) const {
    for (const auto& indices : sharing_) {
        std::vector<PartCount*> kinds;
        for (const std::size_t i : indices) {
            counts[i].takes_turns = !unrotated_.contains(i);
            kinds.push_back(&counts[i]);
        }
        share_time_between(kinds);
    }
    for (const auto& [key, measured] : measured_) {
        std::optional<Duration> covered;
        for (const client::Event& clock : measured.clocks)
            covered = covered.value_or(Duration{}) + count_of(clock).time_running;
        for (const std::size_t i : measured.parts) narrow_to(counts[i], covered);
    }
}

}  // namespace perfcore::cli
