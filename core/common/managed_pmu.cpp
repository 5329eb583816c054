#include "core/common/managed_pmu.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace perfcore {
namespace {

std::optional<unsigned> allowed_counters(const PmuInfo& info, const Policy& policy) {
    if (info.counters && policy.counters) return std::min(info.counters, policy.counters);
    return info.counters ? info.counters : policy.counters;
}

}  // namespace

std::optional<unsigned> usable_counters(const PmuInfo& info, const Policy& policy) {
    const auto allowed = allowed_counters(info, policy);
    if (!allowed || !info.restarts_all()) return allowed;
    // Rotation hands a counter over in every window, so that must fit beside the restart. One counter can
    // always be used, since its stop and its next start need not share a window.
    const std::uint64_t capacity = capacity_of(policy.write_limits).count;
    const std::uint64_t for_rotation = policy.mux != Mux::off ? info.one_swap.value_or(Writes{}).count : 0;
    const std::uint64_t restartable = (capacity - std::min(capacity, for_rotation)) / info.one_restart.count;
    return static_cast<unsigned>(std::clamp<std::uint64_t>(restartable, 1, *allowed));
}

bool limit_costs_counters(const PmuInfo& info, const Policy& policy) {
    return usable_counters(info, policy) != allowed_counters(info, policy);
}

// A lone uncore block has another CPU if its first has gone offline. Of several, a guess could be another's.
std::optional<Cpu> ManagedPmu::home_after_takeover(Cpu home) const {
    const std::vector<Cpu>& cpus = info().cpus;
    if (info().uncore && cpus.size() == 1) return cpus.front();
    return std::ranges::binary_search(cpus, home) ? std::optional(home) : std::nullopt;
}

std::string ManagedPmu::describe_counters() const {
    const auto usable = counters();
    return fmt::format("the {} of {}{}",
                       !usable       ? "counters"
                       : usable == 1 ? "one counter"
                                     : fmt::format("{} counters", *usable),
                       name(),
                       limit_costs_counters(info(), policy) ? " that its write limit can pay for" : "");
}

}  // namespace perfcore
