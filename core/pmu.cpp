#include "core/pmu.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/matching.hpp"

namespace perfcore {

Cpu Pmu::home_cpu(Cpu asked) const {
    const PmuInfo& pmu = info();
    if (pmu.uncore) return pmu.cpus.front();
    if (std::ranges::binary_search(pmu.cpus, asked)) return asked;
    throw Refusal(ENOENT, "{} does not count on CPU {}; choose one of {}.", pmu.name, asked,
                  format_cpu_list(pmu.cpus));
}

std::optional<std::vector<CounterIndex>> Pmu::fit(std::span<const Candidate> candidates) const {
    return match_counters(candidates);
}

}  // namespace perfcore
