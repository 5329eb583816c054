#include "client/cli/top/defaults.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "client/cli/counting/metric_terms.hpp"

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

/// Takes what there is room for and what this user may count, and nothing in part.
class ModestChoice {
public:
    ModestChoice(client::Client& client, const std::vector<proto::Pmu>& pmus) : client_(client) {
        for (const auto& pmu : pmus) {
            if (pmu.counters) allowance_[pmu.name] = static_cast<int>(*pmu.counters / 2);
        }
    }

    bool consider(const std::function<std::vector<Selected>()>& select) {
        try {
            std::vector<Selected> more = select();
            auto left = allowance_;
            for (const Selected& selected : more) {
                if (!selected.wants_counters()) return false;
                for (const proto::Match& match : selected.matches) {
                    if (left.contains(match.pmu) && left[match.pmu]-- == 0) return false;
                    client_.open({.event = match.event, .disabled = true})
                        .close();  // a trial, which touches no counter
                }
            }
            allowance_ = std::move(left);
            const bool has_any = !more.empty();
            append_selection(defaults.selection, std::move(more));
            return has_any;
        } catch (const client::Error& error) {
            // A lost connection fails the next call too, and is reported then.
            if (defaults.refusal.empty() && error.code() == EACCES) defaults.refusal = error.what();
            return false;
        }
    }

    void consider_event(const std::string& event, bool uncore) {
        consider([&] {
            auto selection = select_events(client_, {event});
            std::erase_if(selection, [&](const Selected& each) { return each.is_uncore() != uncore; });
            return selection;
        });
    }

    Defaults defaults;

private:
    client::Client& client_;
    std::map<std::string, int> allowance_;
};

}  // namespace

Defaults select_modestly(client::Client& client, const metrics::Catalog& catalog) {
    const auto pmus = client.list();
    const auto is_kernels = [&](const std::string& name) {
        const proto::Pmu& pmu = *std::ranges::find(pmus, name, &proto::Pmu::name);
        return pmu.driver == "host" && pmu.uncore && !pmu.counters;
    };
    ModestChoice choice(client, pmus);
    const metrics::Facts facts = metrics::facts_of(client);
    const auto consider_metric = [&](const std::string& name, bool on_any_pmu) {
        return choice.consider([&] {
            std::vector<Selected> terms;
            append_metrics(terms, client, catalog.select({name}, facts), facts);
            const auto is_out_of_bounds = [&](const Selected& term) {
                return term.is_uncore() && is_kernels(term.matches.front().pmu);
            };
            if (!on_any_pmu && std::ranges::any_of(terms, is_out_of_bounds)) terms.clear();
            return terms;
        });
    };
    const bool has_bandwidth = consider_metric("memory_bandwidth", true);
    const bool has_ipc = consider_metric("ipc", true);
    const bool has_hit_rate = consider_metric("l3_hit_rate", false);

    for (const char* event : {"cpu-clock", "context-switches", "page-faults"})
        choice.consider_event(event, false);
    if (!has_ipc) {
        for (const char* event : {"cycles", "instructions"}) choice.consider_event(event, false);
    }
    for (const auto& pmu : pmus) {
        if (has_bandwidth || has_hit_rate || !pmu.uncore || is_kernels(pmu.name)) continue;
        for (const auto& event : telling_events(pmu)) choice.consider_event(event, true);
    }
    return std::move(choice.defaults);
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
