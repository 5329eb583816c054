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

std::optional<Cpu> cpu_of_instance(const PmuInfo& pmu, std::size_t index) {
    return index < pmu.cpus.size() ? std::optional(pmu.cpus[index]) : std::nullopt;
}

bool has_named_budget(const Policy& policy) { return !policy.write_limits.empty() && !policy.budget.empty(); }

}  // namespace

void Budgets::follow_policy(const ManagedPmu& pmu) {
    for (std::size_t i = 0; i < pmu.instances.size(); ++i)
        pmu.instances[i]->meter().charge_to(budget_for(pmu, i));
}

std::shared_ptr<WriteBudget> Budgets::budget_for(const ManagedPmu& pmu, std::size_t instance) {
    WriteMeter& meter = pmu.instances[instance]->meter();
    if (pmu.policy.write_limits.empty() && !meter.excludes_other_daemons()) return nullptr;
    if (!meter.shared_log) meter.shared_log = log_named_(name_of_instance(pmu.info(), instance));
    const bool is_named = has_named_budget(pmu.policy);
    if (!is_named && !own_[&meter]) own_[&meter] = std::make_shared<WriteBudget>(clock_);
    const auto budget = is_named ? named(pmu.policy.budget) : own_[&meter];
    budget->set_limits(pmu.policy.write_limits);
    return budget;
}

const std::shared_ptr<WriteBudget>& Budgets::named(const std::string& name) {
    auto& budget = named_[name];
    if (!budget) budget = std::make_shared<WriteBudget>(clock_, log_named_("/" + name));
    return budget;
}

std::vector<Budgets::SavedInstance> Budgets::save(const ManagedPmu& pmu) {
    std::vector<SavedInstance> saved;
    for (const PmuInstance* instance : pmu.instances) {
        const WriteMeter& meter = instance->meter();
        saved.push_back({cpu_of_instance(pmu.info(), saved.size()), meter.save()});
        if (meter.budget() != nullptr && !has_named_budget(pmu.policy))
            saved.back().own_budget = meter.budget()->save();
    }
    return saved;
}

Budgets::SavedByName Budgets::save_named() const {
    SavedByName saved;
    for (const auto& [name, budget] : named_) saved.emplace(name, budget->save());
    return saved;
}

void Budgets::restore_named(const SavedByName& saved) {
    own_.clear();
    named_.clear();
    for (const auto& [name, budget] : saved) named(name)->restore(budget);
}

void Budgets::restore(const ManagedPmu& pmu, std::span<const SavedInstance> saved) {
    std::map<std::optional<Cpu>, const SavedInstance*> by_cpu;
    for (const SavedInstance& each : saved) {
        const auto home = each.cpu ? pmu.home_after_takeover(*each.cpu) : std::nullopt;
        if (home || !each.cpu) by_cpu.emplace(home, &each);
    }
    for (std::size_t i = 0; i < pmu.instances.size(); ++i) {
        WriteMeter& meter = pmu.instances[i]->meter();
        const auto budget = budget_for(pmu, i);
        const auto found = by_cpu.find(cpu_of_instance(pmu.info(), i));
        if (found == by_cpu.end()) {
            meter.charge_to(budget);
            continue;
        }
        if (budget && found->second->own_budget) budget->restore(*found->second->own_budget);
        meter.restore(found->second->meter, budget);
    }
}

void Budgets::let_go_of_logs(const ManagedPmu& pmu) {
    for (PmuInstance* instance : pmu.instances) {
        const WriteMeter& meter = instance->meter();
        if (meter.shared_log) meter.shared_log->let_go();
        if (meter.budget() != nullptr) meter.budget()->let_go_of_log();
    }
}

}  // namespace perfcore
