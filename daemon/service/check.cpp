#include "daemon/service/check.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace perfcore::daemon {
namespace {

std::string describe_pace(const PmuInfo& pmu, const Policy& policy, unsigned counters) {
    const Writes swap = pmu.one_swap.value_or(pmu.one_turn) + pmu.one_restart * counters;
    const Duration pace = pace_of(policy.write_limits, swap);
    if (pace <= policy.mux_interval)
        return fmt::format("can rotate one counter every {}", format_duration(policy.mux_interval));
    return fmt::format("can rotate one counter every {}, slowed by the write limit (writes for each: {})",
                       format_duration(pace), swap.count);
}

std::string describe_rotation(const PmuInfo& pmu, const Policy& policy) {
    const auto counters = usable_counters(pmu, policy);
    if (!pmu.kernel_multiplexes) {
        if (!counters) return "never rotates: there is no bound on its counters";
        return policy.mux == Mux::off ? "never rotates: multiplexing is off"
                                      : describe_pace(pmu, policy, *counters);
    }
    if (policy.mux == Mux::off)
        return "never rotates: multiplexing is off, and its events are pinned in the kernel";
    if (!counters)
        return "the kernel rotates events that do not fit, in its own way; set counters to have perfcored do "
               "it";
    return fmt::format("{}; the kernel rotates too if it cannot run {} at once",
                       describe_pace(pmu, policy, *counters), *counters);
}

std::string origin_of_counters(const PmuInfo& pmu, const EffectivePolicy& effective) {
    if (limit_costs_counters(pmu, effective.policy()))
        return "the write limit, which cannot pay for restarting more";
    if (usable_counters(pmu, effective.policy()) == effective.counters.value)
        return effective.counters.origin;
    return "the hardware";
}

}  // namespace

std::string describe_policies(const Service& service) {
    if (const auto mistakes = service.hardware().vendor_names().mistakes(); !mistakes.empty())
        throw Refusal(EINVAL, "{}", mistakes.front());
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
        row("counters",
            counters                 ? std::to_string(*counters)
            : pmu.kernel_multiplexes ? "the kernel's"
                                     : "unlimited",
            origin_of_counters(pmu, effective));
        row("share", effective.share.value, effective.share.origin);
        if (!effective.budget.value.empty())
            row("budget", quote(effective.budget.value), effective.budget.origin);
        text += fmt::format("  {}\n", describe_rotation(pmu, effective.policy()));
    }
    return text;
}

}  // namespace perfcore::daemon
