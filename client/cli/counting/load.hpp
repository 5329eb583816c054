#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "perfcore/messages.hpp"

namespace perfcore::cli {

/// How hard a PMU is pressed. Of its instances and its write limits, the fullest counts: that one is what the
/// next event would wait for.
struct Load {
    std::uint64_t counters_used = 0;
    std::uint64_t waiting_groups = 0;           ///< on all instances
    std::optional<proto::BudgetStatus> budget;  ///< none without a write limit
};

inline double used_share(const proto::BudgetStatus& budget) {
    return static_cast<double>(budget.used) / static_cast<double>(budget.writes);
}

inline Load load_of(const proto::PmuStatus& pmu) {
    Load load;
    if (const auto& limits = pmu.policy.write_limit; !limits.empty())
        load.budget = {.writes = limits.front().writes, .per = limits.front().per};
    for (const auto& instance : pmu.instances) {
        load.counters_used = std::max<std::uint64_t>(load.counters_used, instance.running.size());
        load.waiting_groups += instance.waiting_groups;
        for (const auto& budget : instance.budget) {
            if (!load.budget || used_share(budget) > used_share(*load.budget)) load.budget = budget;
        }
    }
    return load;
}

}  // namespace perfcore::cli
