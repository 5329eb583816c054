#include "daemon/config/policy_rules.hpp"

#include <algorithm>
#include <map>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::daemon {
namespace {

using namespace std::chrono_literals;

const std::vector<std::string>& mux_names() {
    static const std::vector<std::string> names{"rotate", "spread", "off"};  // in the order of Mux
    return names;
}

bool is_false(const Setting& setting) { return setting.is<bool>() && !setting.boolean(); }

WriteLimit read_write_limit(const Setting& limit) {
    if (!limit.is<Setting::Table>())
        limit.reject("expected { writes = 16, per = \"250ms\" }, a list of those, or false.");
    limit.allow_only({"writes", "per"});
    return {Writes{static_cast<std::uint64_t>(limit.at("writes").integer(1, 1'000'000))},
            limit.at("per").duration(1us, 1h)};
}

std::vector<WriteLimit> read_write_limits(const Setting& setting) {
    if (is_false(setting)) return {};
    if (!setting.is<Setting::List>()) return {read_write_limit(setting)};
    if (setting.list().empty()) setting.reject("the list is empty; write false for no limit.");
    std::vector<WriteLimit> limits;
    for (const Setting& limit : setting.list()) limits.push_back(read_write_limit(limit));
    return limits;
}

std::optional<unsigned> read_counters(const Setting& setting) {
    if (is_false(setting)) return std::nullopt;
    return static_cast<unsigned>(setting.integer(1, 65'536));
}

std::string read_budget(const Setting& setting) {
    constexpr std::size_t longest = 64;
    if (is_false(setting)) return "";
    std::string name(trimmed(setting.text()));
    if (name.empty() || name.size() > longest) setting.reject("give a name of 1 to 64 characters, or false.");
    return name;
}

template <typename Value, typename Read>
void read_key(const Setting& table, std::string_view key, std::optional<Sourced<Value>>& into, Read read) {
    if (const Setting* setting = table.find(key)) into = Sourced<Value>{read(*setting), setting->origin()};
}

}  // namespace

const std::string& name_of(Mux mux) { return mux_names()[static_cast<std::size_t>(mux)]; }

std::string describe_limits(const std::vector<WriteLimit>& limits) {
    std::vector<std::string> parts;
    for (const WriteLimit& limit : limits)
        parts.push_back(fmt::format("{} per {}", limit.writes.count, format_duration(limit.per)));
    return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", "));
}

PolicyRule PolicyRule::from(const Setting& table) {
    table.allow_only({"pmu", "mux", "mux_interval", "write_limit", "counters", "share", "budget"});
    PolicyRule rule{.pmus = {std::string(trimmed(table.at("pmu").text())), table.at("pmu").origin()}};
    read_key(table, "mux", rule.mux,
             [](const Setting& mux) { return static_cast<Mux>(mux.choice(mux_names())); });
    read_key(table, "mux_interval", rule.mux_interval,
             [](const Setting& interval) { return interval.duration(100us, 1h); });
    read_key(table, "write_limit", rule.write_limits, read_write_limits);
    read_key(table, "counters", rule.counters, read_counters);
    read_key(table, "share", rule.share, [](const Setting& share) { return share.boolean(); });
    read_key(table, "budget", rule.budget, read_budget);
    return rule;
}

EffectivePolicy::EffectivePolicy(std::span<const PolicyRule> rules, const PmuInfo& pmu) {
    for (const PolicyRule& rule : rules) {
        if (!glob_matches(rule.pmus.value, pmu.name)) continue;
        mux = rule.mux.value_or(mux);
        mux_interval = rule.mux_interval.value_or(mux_interval);
        write_limits = rule.write_limits.value_or(write_limits);
        if (rule.is_erratum) erratum_limits = write_limits.value;
        counters = rule.counters.value_or(counters);
        share = rule.share.value_or(share);
        budget = rule.budget.value_or(budget);
    }
}

std::vector<EffectivePolicy> effective_policies(std::span<const PolicyRule> rules,
                                                std::span<const PmuInfo* const> pmus) {
    std::vector<EffectivePolicy> policies;
    std::map<std::string, Sourced<WriteLimits>> of_budget;  // with the origin of the smallest
    for (const PmuInfo* pmu : pmus) {
        const EffectivePolicy& policy = policies.emplace_back(rules, *pmu);
        auto& [all, origin] = of_budget[policy.budget.value];
        for (const WriteLimit& limit : policy.write_limits.value) {
            if (limit.writes < capacity_of(all)) origin = policy.write_limits.origin;
            if (std::ranges::count(all, limit) == 0) all.push_back(limit);
        }
    }
    for (std::size_t i = 0; i < pmus.size(); ++i) {
        Sourced<WriteLimits>& limits = policies[i].write_limits;
        const std::string& budget = policies[i].budget.value;
        if (!budget.empty() && !of_budget[budget].value.empty()) limits = of_budget[budget];
        if (const Writes allowed = capacity_of(limits.value); allowed < pmus[i]->one_turn) {
            throw Refusal(
                EINVAL,
                "{}: key 'write_limit': {} needs {} writes to start, read and stop one event, and this "
                "allows {}; raise writes, and lengthen per to keep the rate.",
                limits.origin, pmus[i]->name, pmus[i]->one_turn.count, allowed.count);
        }
    }
    return policies;
}

}  // namespace perfcore::daemon
