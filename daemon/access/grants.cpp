#include "daemon/access/grants.hpp"

#include <algorithm>
#include <array>
#include <span>

#include <fnmatch.h>
#include <grp.h>
#include <pwd.h>

#include <fmt/ranges.h>

#include "base/number.hpp"
#include "base/text.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::daemon {
namespace {

struct RightKey {
    const char* key;
    bool Rights::* right;
    const char* deed;
};

constexpr std::array right_keys{RightKey{"system_wide", &Rights::system_wide, "count system-wide"},
                                RightKey{"kernel", &Rights::kernel, "count in kernel mode"},
                                RightKey{"tracepoints", &Rights::tracepoints, "count tracepoints"},
                                RightKey{"pinned", &Rights::pinned, "pin a group"},
                                RightKey{"exclusive", &Rights::exclusive, "have an exclusive group"},
                                RightKey{"direct", &Rights::direct, "have a direct descriptor"}};

std::vector<RightKey> lacking(const Rights& granted, const Rights& needed) {
    std::vector<RightKey> keys;
    for (const RightKey& key : right_keys) {
        if (needed.*key.right && !(granted.*key.right)) keys.push_back(key);
    }
    return keys;
}

/// One value may stand for a list of one.
std::span<const Setting> values_of(const Setting* setting) {
    if (setting == nullptr) return {};
    return setting->is<Setting::List>() ? std::span(setting->list()) : std::span(setting, 1);
}

template <typename Record>
unsigned read_id(const Setting& value, Record* (*look_up)(const char*), unsigned Record::* id,
                 const char* kind) {
    constexpr std::int64_t largest_id = 0xffff'fffe;
    if (value.is<std::int64_t>()) return static_cast<unsigned>(value.integer(0, largest_id));
    const std::string name(trimmed(value.text()));
    if (const Record* record = look_up(name.c_str())) return record->*id;
    if (const auto number = number_in<unsigned>(name)) return *number;
    value.reject(fmt::format("there is no {} {}; create it, or give its number.", kind, quote(name)));
}

}  // namespace

Rights rights_needed(const PmuInfo& pmu, const EventAttr& event, const EventAttr& leader) {
    const Ref<const Cgroup>& cgroup = event.target.cgroup;
    return {
        .system_wide = (!event.target.task && !cgroup) || (event.code.config[0] & pmu.other_tasks_bits) != 0,
        .kernel = !event.exclude.kernel || event.filter,  // A filter can probe the kernel's values.
        .tracepoints = pmu.counts_tracepoints,
        .pinned = leader.pinned,  // A leader on one PMU pins its members on another.
        .exclusive = leader.exclusive,
        .cgroup = cgroup ? std::optional(cgroup->path) : std::nullopt};
}

Rights direct_rights_needed(const PmuInfo& pmu, const EventAttr& event, const EventAttr& leader) {
    Rights needed = rights_needed(pmu, event, leader);
    needed.kernel = needed.kernel || pmu.counts_tracepoints;  // The holder can set a filter.
    needed.direct = true;
    return needed;
}

void Grants::add(const Setting& table) {
    table.allow_only({"users", "groups", "pmus", "cgroups", "system_wide", "kernel", "tracepoints", "pinned",
                      "exclusive", "direct"});
    if (table.find("users") == nullptr && table.find("groups") == nullptr)
        table.reject("this entry is for nobody; give it users or groups.");

    Entry entry;
    for (const Setting& user : values_of(table.find("users"))) {
        if (user.is<std::string>() && trimmed(user.text()) == "*") {
            entry.everyone = true;
        } else {
            entry.users.push_back(read_id(user, ::getpwnam, &passwd::pw_uid, "user"));
        }
    }
    for (const Setting& name : values_of(table.find("groups")))
        entry.groups.push_back(read_id(name, ::getgrnam, &group::gr_gid, "group"));
    for (const Setting& glob : values_of(&table.at("pmus"))) entry.pmus.emplace_back(trimmed(glob.text()));
    for (const Setting& glob : values_of(table.find("cgroups"))) {
        const std::string_view text = trimmed(glob.text());
        try {
            entry.cgroups.emplace_back(text);
        } catch (const Refusal& refusal) {
            glob.reject(refusal.what());
        }
    }
    for (const RightKey& key : right_keys) entry.rights.*key.right = table.flag(key.key);
    entries_.push_back(std::move(entry));
}

bool Grants::Entry::names(const Peer& peer) const {
    return everyone || std::ranges::count(users, peer.uid) > 0 ||
           std::ranges::find_first_of(groups, peer.groups) != groups.end();
}

bool Grants::Entry::matches(const PmuInfo& pmu) const {
    return std::ranges::any_of(pmus, [&](const std::string& glob) { return glob_matches(glob, pmu.name); });
}

// To count a cgroup is to count its descendants, so a grant covers them too. No wildcard stands for the root.
bool Grants::Entry::matches(CgroupPath cgroup) const {
    const auto fits = [&](const CgroupPath& glob) {
        return glob.is_root() || (!cgroup.is_root() &&
                                  ::fnmatch(glob.text().c_str(), cgroup.text().c_str(), FNM_PATHNAME) == 0);
    };
    for (; std::ranges::none_of(cgroups, fits); cgroup = cgroup.parent()) {
        if (cgroup.is_root()) return false;
    }
    return true;
}

bool Grants::covers(const Peer& peer, const CgroupPath& cgroup) const {
    return peer.is_trusted() || std::ranges::any_of(entries_, [&](const Entry& each) {
               return each.names(peer) && each.matches(cgroup);
           });
}

std::optional<Refusal> Grants::objection(const Peer& peer) const {
    if (peer.is_trusted() ||
        std::ranges::any_of(entries_, [&](const Entry& each) { return each.names(peer); }))
        return std::nullopt;
    return Refusal(
        EACCES,
        "This perfcored serves root, its own user and those in its [[access]] entries, and you are "
        "user {}; ask for an entry with you in users, or one of your groups in groups.",
        peer.uid);
}

bool Grants::covers(const Peer& peer, const PmuInfo& pmu) const {
    return !objection(peer, pmu, {.tracepoints = pmu.counts_tracepoints});
}

bool Grants::allows_direct(const Peer& peer) const {
    return peer.is_trusted() || std::ranges::any_of(entries_, [&](const Entry& each) {
               return each.rights.direct && each.names(peer);
           });
}

std::optional<Refusal> Grants::objection(const Peer& peer, const PmuInfo& pmu, const Rights& needed) const {
    if (peer.is_trusted()) return std::nullopt;
    std::optional<std::vector<RightKey>> nearest;
    for (const Entry& entry : entries_) {
        if (!entry.names(peer) || !entry.matches(pmu) || (needed.cgroup && !entry.matches(*needed.cgroup)))
            continue;
        auto keys = lacking(entry.rights, needed);
        if (keys.empty()) return std::nullopt;
        if (!nearest || keys.size() < nearest->size()) nearest = std::move(keys);
    }

    std::vector<std::string> deeds;
    std::vector<std::string> keys;
    for (const RightKey& key : nearest.value_or(lacking({}, needed))) {
        deeds.emplace_back(key.deed);
        keys.push_back(fmt::format("{} = true", key.key));
    }
    if (!nearest && needed.cgroup) {
        return Refusal(EACCES,
                       "User {} may not count that cgroup on {}; that takes an [[access]] entry with the PMU "
                       "in pmus, and "
                       "the cgroup or an ancestor in cgroups.",
                       peer.uid, pmu.name);
    }
    if (!nearest) {
        keys.insert(keys.begin(), fmt::format("pmus = [\"{}\"]", pmu.name));
        return Refusal(EACCES, "User {} may not use {}; that takes an [[access]] entry with {}.", peer.uid,
                       pmu.name, fmt::join(keys, " and "));
    }
    const char* other_way = "";
    if (std::ranges::count(*nearest, &Rights::kernel, &RightKey::right) > 0) {
        other_way = pmu.uncore || pmu.restrictions.no_exclude != 0 ? " This PMU cannot leave the kernel out."
                    : pmu.counts_tracepoints && needed.direct
                        ? " A tracepoint's direct descriptor takes it even with :u."
                    : pmu.counts_tracepoints
                        ? " The modifier :u leaves the kernel out, unless there is a filter."
                        : " The modifier :u leaves the kernel out.";
    }
    return Refusal(EACCES, "User {} may not {} on {}; that takes {} in its [[access]] entry.{}", peer.uid,
                   fmt::join(deeds, " or "), pmu.name, fmt::join(keys, " and "), other_way);
}

}  // namespace perfcore::daemon
