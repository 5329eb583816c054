#include "daemon/config/policy_rules.hpp"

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
    table.allow_only({"pmu", "mux", "mux_interval", "write_limit", "counters", "share"});
    PolicyRule rule{.pmus = {std::string(trimmed(table.at("pmu").text())), table.at("pmu").origin()}};
    read_key(table, "mux", rule.mux,
             [](const Setting& mux) { return static_cast<Mux>(mux.choice(mux_names())); });
    read_key(table, "mux_interval", rule.mux_interval,
             [](const Setting& interval) { return interval.duration(100us, 1h); });
    read_key(table, "write_limit", rule.write_limits, read_write_limits);
    read_key(table, "counters", rule.counters, read_counters);
    read_key(table, "share", rule.share, [](const Setting& share) { return share.boolean(); });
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
    }
    if (const Writes allowed = capacity_of(write_limits.value); allowed < pmu.one_turn) {
        throw Refusal(
            EINVAL,
            "{}: key 'write_limit': {} needs {} writes to start, read and stop one event, and this allows "
            "{}; raise writes, and lengthen per to keep the rate.",
            write_limits.origin, pmu.name, pmu.one_turn.count, allowed.count);
    }
}

}  // namespace perfcore::daemon
