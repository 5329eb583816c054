#include "daemon/check.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"

namespace perfcore::daemon {
namespace {

std::string describe_limits(const std::vector<WriteLimit>& limits) {
    std::vector<std::string> parts;
    for (const WriteLimit& limit : limits)
        parts.push_back(fmt::format("{} per {}", limit.writes.count, format_duration(limit.per)));
    return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", "));
}

std::string describe_rotation(const PmuInfo& pmu, const Policy& policy) {
    if (!usable_counters(pmu, policy)) return "never rotates: there is no bound on its counters";
    if (policy.mux == Mux::off) return "never rotates: multiplexing is off";
    const Writes swap = pmu.one_swap.value_or(pmu.one_turn);
    const Duration pace = pace_of(policy.write_limits, swap);
    if (pace <= policy.mux_interval)
        return fmt::format("can rotate one counter every {}", format_duration(policy.mux_interval));
    return fmt::format("can rotate one counter every {}, slowed by the write limit (writes for each: {})",
                       format_duration(pace), swap.count);
}

}  // namespace

std::string describe_policies(const Service& service) {
    std::string text;
    const auto row = [&](const char* key, const auto& value, const std::string& origin) {
        text += fmt::format("  {:<13} {:<14} from {}\n", key, value, origin);
    };
    for (std::size_t i = 0; i < service.policies().size(); ++i) {
        const PmuInfo& pmu = service.hardware().entries()[i].pmu->info();
        const EffectivePolicy& effective = service.policies()[i];
        const auto counters = usable_counters(pmu, effective.policy());

        text += fmt::format("{} (driver {}{})\n", pmu.name, pmu.driver,
                            service.hardware().emulated() != nullptr ? ", emulated" : "");
        row("mux", name_of(effective.mux.value), effective.mux.origin);
        row("mux_interval", format_duration(effective.mux_interval.value), effective.mux_interval.origin);
        row("write_limit", describe_limits(effective.write_limits.value), effective.write_limits.origin);
        row("counters", counters ? std::to_string(*counters) : "unlimited",
            counters == effective.counters.value ? effective.counters.origin : "the hardware");
        row("share", effective.share.value, effective.share.origin);
        text += fmt::format("  {}\n", describe_rotation(pmu, effective.policy()));
    }
    return text;
}

}  // namespace perfcore::daemon
