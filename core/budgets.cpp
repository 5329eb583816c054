#include "core/budgets.hpp"

#include <fmt/format.h>

namespace perfcore {
namespace {

// Every daemon must come to the same name. So the CPU of a lone uncore block is left out, since daemons that
// start at different times can see different ones.
std::string name_of_instance(const PmuInfo& pmu, std::size_t index) {
    if (index == pmu.cpus.size()) return pmu.name + "/tasks";
    return pmu.uncore && pmu.cpus.size() == 1 ? pmu.name : fmt::format("{}/cpu{}", pmu.name, pmu.cpus[index]);
}

}  // namespace

void Budgets::follow_policy(const ManagedPmu& pmu) {
    for (std::size_t i = 0; i < pmu.instances.size(); ++i) {
        WriteMeter& meter = pmu.instances[i]->meter();
        const auto budget = budget_for(pmu.policy, meter);
        if (budget) budget->set_limits(pmu.policy.write_limits);
        if (budget && !meter.shared_log) meter.shared_log = log_named_(name_of_instance(pmu.info(), i));
        meter.charge_to(budget);
    }
}

std::shared_ptr<WriteBudget> Budgets::budget_for(const Policy& policy, const WriteMeter& meter) {
    const bool has_limit = !policy.write_limits.empty();
    if (!has_limit && !meter.excludes_other_daemons()) return nullptr;
    const bool is_named = has_limit && !policy.budget.empty();
    auto& budget = is_named ? named_[policy.budget] : own_[&meter];
    if (!budget)
        budget = std::make_shared<WriteBudget>(clock_, is_named ? log_named_("/" + policy.budget) : nullptr);
    return budget;
}

}  // namespace perfcore
