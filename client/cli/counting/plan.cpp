#include "client/cli/counting/plan.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/cli/counting/topdown.hpp"
#include "client/metrics/binding.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::cli {
namespace {

bool overlap(std::span<const int> some, std::span<const int> others) {
    return std::ranges::find_first_of(some, others) != some.end();
}

std::string cpus_text(const std::set<int>& numbers) {
    std::vector<Cpu> cpus(numbers.size());
    std::ranges::transform(numbers, cpus.begin(), [](int cpu) { return Cpu{cpu}; });
    return fmt::format("CPU{} {}", cpus.size() == 1 ? "" : "s", format_cpu_list(cpus));
}

std::vector<proto::OpenRequest> requests_of(const proto::Match& match, const Target& target) {
    std::vector<proto::OpenRequest> requests;
    for (const int task : target.tasks)
        requests.push_back({.event = match.event, .pid = task, .inherit = target.inherit});
    if (!target.tasks.empty()) return requests;
    for (const Place& place : places_of(match, target))
        requests.push_back({.event = match.event, .cpu = place.cpu});
    return requests;
}

void check_reach(Selected& selected, const Target& target, std::vector<std::string>& notes) {
    const bool uncore = std::ranges::any_of(selected.matches, &proto::Match::uncore);
    if (uncore && !target.tasks.empty()) {
        selected.give_up(Outcome::not_supported,
                         "An uncore PMU cannot tell one task from another; count with -a.");
        return;
    }
    if (uncore && selected.row.cgroup) {
        selected.give_up(Outcome::not_supported, "An uncore PMU cannot tell one cgroup from another.");
        return;
    }
    if (target.cpus.empty()) return;

    std::set<int> offered;
    bool leaves_out_a_block = false;
    for (const auto& match : selected.matches) {
        for (const auto& served : match.serves) {
            offered.insert(served.begin(), served.end());
            leaves_out_a_block = leaves_out_a_block || !overlap(served, target.cpus);
        }
    }
    std::set<int> reached;
    std::ranges::set_intersection(offered, target.cpus, std::inserter(reached, reached.end()));
    if (reached.empty()) {
        selected.give_up(Outcome::not_supported,
                         fmt::format("It is counted on {}; name that in -C, or use -a.", cpus_text(offered)));
    } else if (uncore ? leaves_out_a_block : reached.size() < target.cpus.size()) {
        notes.push_back(fmt::format("{}: counted only on {}; its PMU has {}.", selected.row.label,
                                    cpus_text(reached), cpus_text(offered)));
    }
}

void dissolve(std::vector<Selected>& selection, std::size_t group) {
    for (Selected& selected : selection) {
        if (selected.group == group) selected.group.reset();
    }
}

void settle_broken_groups(std::vector<Selected>& selection) {
    for (const Selected& lost : selection) {
        if (!lost.group || lost.serves_others || lost.row.outcome != Outcome::not_supported) continue;
        if (lost.weak) {
            dissolve(selection, *lost.group);
            continue;
        }
        const bool leads = &*std::ranges::find(selection, lost.group, &Selected::group) == &lost;
        for (Selected& other : selection) {
            if (&other == &lost || other.group != lost.group) continue;
            if (leads && !lost.row.is_term) {
                throw Refusal(ENOENT, "{} leads a group and cannot be counted: {}", quote(lost.row.label),
                              lost.row.reason);
            }
            if (!other.wants_counters()) continue;
            const char* remedy = lost.row.is_term ? "" : "; add :W to the group to count the rest";
            other.give_up(Outcome::not_counted,
                          fmt::format("Its group lacks {}{}.", quote(lost.row.label), remedy));
        }
    }
}

/// A typed group becomes one real group wherever it is opened: on each CPU, thread or uncore PMU.
struct GroupKey {
    std::size_t group;
    std::size_t part;
    std::string pmu;
    std::optional<int> cpu;
    std::optional<int> task;

    auto operator<=>(const GroupKey&) const = default;
};

void note_split_groups(const std::vector<Selected>& selection, Plan& plan) {
    if (std::ranges::any_of(
            selection, [](const Selected& each) { return each.part_of_group > 0 && each.wants_counters(); }))
        plan.notes.emplace_back(
            "A metric has more events than fit on the counters, so they take turns in several groups.");
    std::set<std::size_t> split;
    for (const auto& parts : plan.groups) {
        const Selected& leader = selection[parts.front().selected];
        if (!leader.group) continue;
        const auto members = std::ranges::count_if(selection, [&](const Selected& other) {
            return other.group == leader.group && other.part_of_group == leader.part_of_group &&
                   other.wants_counters();
        });
        if (std::ssize(parts) < members && split.insert(*leader.group).second) {
            plan.notes.push_back(
                fmt::format("The group of {} spans PMUs that cannot be grouped, so it is split.",
                            quote(leader.row.label)));
        }
    }
}

Part stand_in_like(Part part, Part::Role role, std::string event) {
    part.role = role;
    part.request.event = std::move(event);
    return part;
}

// They go first, since other events could fill the group before their turn came.
void lead_with_slots(std::vector<Part>& group, const std::vector<Selected>& selection) {
    const auto is_special = [&](const Part& part) {
        return part.pmu == selection[part.selected].topdown_pmu;
    };
    const auto is_slots = [&](const Part& part) {
        return is_special(part) && selection[part.selected].is_slots;
    };
    if (std::ranges::all_of(group, [&](const Part& part) { return !is_special(part) || is_slots(part); }))
        return;
    std::ranges::stable_partition(group, is_special);
    std::ranges::stable_partition(group, is_slots);
    const Part& first = group.front();
    if (!is_slots(first))
        group.insert(group.begin(), stand_in_like(first, Part::Role::leader,
                                                  slots_for(selection[first.selected].matches[first.match])));
}

// Linux accepts groups that can never run on a CPU's PMU. Arm's driver does not count a disabled leader, and
// no driver counts the NMI watchdog's pinned event. So a metric's group is also tried once with both as
// members.
void add_trials(Plan& plan, const std::vector<Selected>& selection) {
    std::map<GroupKey, std::vector<Part>> trials;
    for (const std::vector<Part>& group : plan.groups) {
        const Part& first = group.front();
        const Selected& selected = selection[first.selected];
        const proto::Match& match = selected.matches[first.match];
        if (!selected.row.is_term || !selected.group || group.size() < 2) continue;
        if (match.uncore || metrics::is_software(match)) continue;
        const auto [entry, is_new] = trials.try_emplace({*selected.group, selected.part_of_group, first.pmu});
        if (!is_new) continue;
        std::vector<Part>& trial = entry->second;
        const auto add = [&](const Part& like, Part::Role role, const std::string& event) {
            trial.push_back(stand_in_like(like, role, event));
        };
        if (selected.topdown_pmu != first.pmu) add(first, Part::Role::placeholder, "dummy:u");
        add(first, Part::Role::placeholder, first.request.event);
        if (selected.watchdogs.contains(first.pmu))
            add(first, Part::Role::placeholder, selected.watchdogs.at(first.pmu));
        for (const Part& member : std::span(group).subspan(1))
            add(member, Part::Role::trial, member.request.event);
    }
    for (auto& [key, trial] : trials) plan.groups.push_back(std::move(trial));
}

void mark_user_only(std::string& label) {
    const auto last = label.find_last_not_of("IGHDeW");
    const bool ends_in_modifiers = last != std::string::npos && (label[last] == ':' || label[last] == '/');
    label += ends_in_modifiers ? "u" : ":u";
}

// As in perf, a CPU's event does not count while a virtual machine runs, unless G or H says otherwise.
bool leaves_out_guests(const Selected& selected, const proto::Match& match) {
    if (selected.with_guests || match.uncore || match.emulated || metrics::is_software(match)) return false;
    const auto typed = events::parse_event(match.event).modifiers;
    return !typed.guest && !typed.host;
}

void fall_back_to_user(Selected& selected) {
    selected.user_only = true;
    selected.row.exclude.kernel = selected.row.exclude.hv = true;
    mark_user_only(selected.row.label);
    std::ranges::for_each(selected.unmerged_labels, mark_user_only);
}

}  // namespace

std::vector<Place> places_of(const proto::Match& match, const Target& target) {
    if (!target.tasks.empty()) return {Place{}};
    std::vector<Place> places;
    for (std::size_t i = 0; i < match.cpus.size(); ++i) {
        if (target.cpus.empty() || overlap(target.cpus, match.serves.at(i)))
            places.push_back({match.cpus[i], metrics::socket_of(match, i)});
    }
    return places;
}

bool only_uncore(std::span<const Selected> selection) {
    const auto is_uncore = [](const Selected& selected) {
        return !selected.matches.empty() && std::ranges::all_of(selected.matches, &proto::Match::uncore);
    };
    const auto allows_it = [&](const Selected& selected) {
        return selected.row.tool || (selected.row.is_term && selected.matches.empty()) || is_uncore(selected);
    };
    return std::ranges::any_of(selection, is_uncore) && std::ranges::all_of(selection, allows_it);
}

Plan make_plan(std::vector<Selected>& selection, const Target& target) {
    Plan plan;
    for (Selected& selected : selection) {
        if (selected.wants_counters()) check_reach(selected, target, plan.notes);
    }
    settle_broken_groups(selection);

    std::map<GroupKey, std::size_t> known;
    for (std::size_t index = 0; index < selection.size(); ++index) {
        const Selected& selected = selection[index];
        if (!selected.wants_counters()) continue;
        for (std::size_t nth = 0; nth < selected.matches.size(); ++nth) {
            const proto::Match& match = selected.matches[nth];
            const bool keeps_to_its_pmu = match.uncore || selected.matches.size() > 1;
            const bool may_fall_back = !target.tasks.empty() || (target.cpus_may_fall_back && !match.uncore);
            const bool without_guests = leaves_out_guests(selected, match);
            for (proto::OpenRequest& request : requests_of(match, target)) {
                std::size_t group = plan.groups.size();
                if (selected.group) {
                    const GroupKey key{*selected.group, selected.part_of_group,
                                       keeps_to_its_pmu ? match.pmu : "", request.cpu, request.pid};
                    group = known.try_emplace(key, group).first->second;
                }
                if (group == plan.groups.size()) plan.groups.emplace_back();
                request.exclude = selected.exclude;
                if (selected.user_only) request.exclude.insert(request.exclude.end(), {"kernel", "hv"});
                if (without_guests) request.exclude.emplace_back("guest");
                plan.groups[group].push_back({.selected = index,
                                              .request = std::move(request),
                                              .scale = match.scale,
                                              .match = nth,
                                              .pmu = match.pmu,
                                              .may_fall_back = may_fall_back});
            }
        }
    }
    note_split_groups(selection, plan);
    for (std::vector<Part>& group : plan.groups) lead_with_slots(group, selection);
    add_trials(plan, selection);
    for (std::vector<Part>& group : plan.groups) {
        group.front().request.disabled = true;
        group.front().request.enable_on_exec =
            target.from_exec && group.front().role != Part::Role::placeholder;
    }
    // The groups of a thread can share descriptors in the daemon if they are opened one after another.
    std::ranges::stable_sort(plan.groups, {}, [](const auto& parts) { return parts.front().request.pid; });
    return plan;
}

void absorb_refusal(std::vector<Selected>& selection, const Part& part, const client::Error& refusal) {
    Selected& selected = selection[part.selected];
    const int code = refusal.code();
    if (code == EACCES && part.may_fall_back && !selected.user_only && selected.exclude.empty()) {
        const auto typed = events::parse_event(part.request.event).modifiers;
        if (!typed.user && !typed.kernel && !typed.hv) return fall_back_to_user(selected);
    }
    if (code == EINVAL && part.request.leader && selected.row.is_term && selected.topdown_pmu.empty()) {
        ++selected.part_of_group;
        return;
    }
    // Some PMUs, such as msr, can exclude nothing.
    if (code == EINVAL && leaves_out_guests(selected, selected.matches[part.match])) {
        selected.with_guests = refusal.what();
        return;
    }
    const bool unsupported =
        code == ENOENT || code == ENXIO || code == ENOSYS || code == EOPNOTSUPP || code == EINVAL;
    if (code == EACCES && selected.row.cgroup)
        throw client::Error(code, fmt::format("{}: {}", quote(*selected.row.cgroup), refusal.what()));
    if (!unsupported || (code == EINVAL && !selected.filter.empty())) throw client::Error(refusal);
    if (part.request.leader && selected.weak) {
        selected.with_guests.reset();
        if (selected.group) dissolve(selection, *selected.group);
        return;
    }
    // A PMU that insists on leaving out guests has hidden the real cause.
    selected.give_up(Outcome::not_supported,
                     code == EOPNOTSUPP ? selected.with_guests.value_or(refusal.what()) : refusal.what());
}

}  // namespace perfcore::cli
