#include "client/cli/counting/counters.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include <fmt/ranges.h>

#include "base/cgroup.hpp"
#include "client/cli/common/command.hpp"
#include "client/cli/counting/topdown.hpp"

namespace perfcore::cli {
namespace {

/// Adds the events' own warnings, each once, and then which PMUs are emulated.
void add_caveats(std::vector<std::string>& notes, const std::vector<Selected>& selection) {
    std::set<std::string> warnings;
    std::set<std::string> emulated;
    for (const Selected& selected : selection) {
        for (const auto& match : selected.matches) {
            if (!match.warning.empty()) warnings.insert(match.warning);
            if (match.emulated) emulated.insert(match.pmu);
        }
    }
    notes.insert(notes.end(), warnings.begin(), warnings.end());
    if (emulated.empty()) return;
    notes.push_back(
        fmt::format("These counts are emulated, and no real hardware's: {}.", fmt::join(emulated, ", ")));
}

// Closing a leader would set its members counting, which takes counters and register writes.
template <typename Event>
void close_members_first(std::vector<Event>& in_order_of_opening) {
    while (!in_order_of_opening.empty()) in_order_of_opening.pop_back();
}

}  // namespace

// Each failed attempt gives something up for good, so this ends. Starting afresh keeps the events in the
// order in which they were typed, which decides who gets a counter first, and disabled events cost no writes.
Counters::Counters(client::Client client, std::vector<Selected> selection, const Target& target,
                   Breakdown breakdown)
    : selection_(std::move(selection)), target_(target), client_(std::move(client)) {
    gather_topdown_events(selection_, client_);
    Plan plan;
    do {
        close_members_first(parts_);
        close_members_first(extra_leaders_);
        plan = make_plan(selection_, target);
    } while (!try_to_open(plan));
    row_maker_.emplace(selection_, target_, breakdown, parts_);
    coverage_ = Coverage(client_, selection_, parts_);

    notes_ = std::move(plan.notes);
    add_caveats(notes_, selection_);
}

bool Counters::try_to_open(const Plan& plan) {
    std::set<std::size_t> refused;
    std::optional<client::Error> vanished;
    std::vector<client::Event> tried;
    const auto open_parts = [&](const std::vector<Part>& parts) {
        std::vector<proto::OpenRequest> requests(parts.size());
        std::ranges::transform(parts, requests.begin(), &Part::request);
        std::vector<proto::Narrowing> narrowings;
        for (const Part& part : parts)
            narrowings.push_back({selection_[part.selected].row.cgroup, selection_[part.selected].filter});
        auto outcomes = client_.open_all(requests, narrowings);

        std::vector<std::optional<proto::Handle>> handles(parts.size());
        for (std::size_t i = 0; i < parts.size(); ++i) {
            if (auto* event = std::get_if<client::Event>(&outcomes[i])) {
                handles[i] = event->handle();
                switch (parts[i].role) {
                    case Part::Role::counted: parts_.push_back({parts[i], std::move(*event)}); break;
                    case Part::Role::leader: extra_leaders_.push_back(std::move(*event)); break;
                    default: tried.push_back(std::move(*event));
                }
            } else if (parts[i].role == Part::Role::placeholder) {
                continue;
            } else if (const auto& error = std::get<client::Error>(outcomes[i]);
                       error.code() == ESRCH && target_.threads_may_end) {
                vanished = error;
            } else if (refused.insert(parts[i].selected).second &&
                       !lacks_its_cgroup(selection_[parts[i].selected], error)) {
                absorb_refusal(selection_, parts[i], error);
            }
        }
        return handles;
    };

    std::vector<Part> firsts;
    for (const auto& group : plan.groups) firsts.push_back(group.front());
    const auto handles = open_parts(firsts);

    std::vector<Part> members;
    for (std::size_t group = 0; group < plan.groups.size(); ++group) {
        if (!handles[group]) continue;
        for (Part member : std::span(plan.groups[group]).subspan(1)) {
            member.request.leader = handles[group];
            members.push_back(std::move(member));
        }
    }
    open_parts(members);
    close_members_first(tried);

    if (vanished && parts_.empty() && refused.empty()) throw client::Error(*vanished);
    return refused.empty();
}

// An event that the machine lacks is refused with the same errno.
bool Counters::lacks_its_cgroup(Selected& selected, const client::Error& refusal) {
    if (!selected.row.cgroup || refusal.code() != ENOENT) return false;
    if (std::ranges::count(client_.cgroups(), CgroupPath(*selected.row.cgroup).text(), &proto::Cgroup::path) >
        0)
        return false;
    if (!selected.cgroup_may_go) throw UsageError("{}", refusal.what());
    selected.give_up(Outcome::not_counted, "Its cgroup was removed before it could be counted.");
    return true;
}

client::Events Counters::events_labelled(std::string_view label) const {
    client::Events events;
    for (const auto& [part, event] : parts_) {
        if (selection_[part.selected].row.label == label) events.emplace_back(event);
    }
    return events;
}

client::Events Counters::leaders() const {
    client::Events leaders = coverage_.clocks();
    leaders.insert(leaders.end(), extra_leaders_.begin(), extra_leaders_.end());
    for (const auto& [part, event] : parts_) {
        if (!part.request.leader) leaders.emplace_back(event);
    }
    return leaders;
}

std::set<std::string> Counters::pmus() const {
    std::set<std::string> names;
    for (const OpenPart& open : parts_) names.insert(open.part.pmu);
    return names;
}

void Counters::note_late_start(const client::Events& leaders) {
    for (const client::Event& leader : leaders) late_.insert(leader.handle());
}

std::vector<Row> Counters::rows(const std::vector<proto::Count>& counts, Duration elapsed) const {
    std::vector<const proto::Count*> by_handle(counts.size());
    std::ranges::transform(counts, by_handle.begin(), [](const proto::Count& count) { return &count; });
    std::ranges::sort(by_handle, {}, &proto::Count::handle);
    const auto count_of = [&](const client::Event& event) {
        const auto found = std::ranges::lower_bound(by_handle, event.handle(), {}, &proto::Count::handle);
        if (found == by_handle.end() || (*found)->handle != event.handle())
            throw Refusal(EPROTO, "perfcored left an event out of a reading. Check its log.");
        return over_its_interval(**found);
    };

    std::vector<PartCount> part_counts;
    part_counts.reserve(parts_.size());
    for (const auto& [part, event] : parts_) {
        part_counts.push_back({count_of(event), part.scale, part.request.pid.has_value()});
        part_counts.back().of_cgroup = selection_[part.selected].row.cgroup.has_value();
        if (proto::Count& count = part_counts.back().count;
            count.scaled && late_.contains(part.request.leader.value_or(event.handle()))) {
            count.flags.emplace_back("gap");
            count.margin.reset();
            part_counts.back().caveat = "The write limit let it start only after the command was under way.";
        }
    }
    coverage_.narrow(part_counts, count_of);
    return row_maker_->rows(part_counts, elapsed);
}

}  // namespace perfcore::cli
